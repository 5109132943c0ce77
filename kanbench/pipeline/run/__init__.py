"""Running a plan: units of work, their jobs, the workers and the output folder."""
