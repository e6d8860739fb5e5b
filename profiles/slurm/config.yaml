executor: slurm
jobs: 100
cores: 800  # in all; a job asks for at most 8
local-cores: 1
retries: 2  # each with twice the memory and three times the time
latency-wait: 60
# Most sites want one or both of these:
# default-resources:
#   slurm_partition: short
#   slurm_account: my_project
#
# Without accounting (sacct), add:
# slurm-status-command: squeue
# slurm-no-account: true
