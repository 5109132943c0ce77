"""The search as a queue of pure jobs, which run on all cores and merge in a fixed order."""
