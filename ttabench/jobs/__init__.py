"""Where runs are done: in this process, in local workers or on Slurm. Nothing here decides a result."""
