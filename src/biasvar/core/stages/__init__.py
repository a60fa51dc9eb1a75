"""The stages of a job. Each runs units of work into a `Partial`, and reads figures from one."""
