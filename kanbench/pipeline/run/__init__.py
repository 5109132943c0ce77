"""Running a plan: its tasks, their jobs, the workers and the output folder."""
