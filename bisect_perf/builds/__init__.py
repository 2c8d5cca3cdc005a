"""From a commit to a wheel that holds that commit's code and nothing else."""
