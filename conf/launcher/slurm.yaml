# @package _global_
# Each run is a job in a Slurm array.
defaults:
  - override /hydra/launcher: submitit_slurm

launcher:
  name: slurm
  partition: null    # the cluster's default, if not set
  account: null      # the cluster's default, if not set
  timeout_min: 60    # a run that needs longer is requeued, and resumes
  mem_gb: 3          # for each job
  cpus: 1            # for each job
  gpus: 0            # for each job
  array_parallelism: 256  # jobs at once
  wait: true         # false returns once the array is submitted

# Every other key of Hydra's Slurm launcher works too, such as hydra.launcher.qos or hydra.launcher.setup.
hydra:
  launcher:
    name: inherited-learned
    partition: ${launcher.partition}
    account: ${launcher.account}
    timeout_min: ${launcher.timeout_min}
    mem_gb: ${launcher.mem_gb}
    cpus_per_task: ${launcher.cpus}
    gpus_per_node: ${launcher.gpus}
    array_parallelism: ${launcher.array_parallelism}
    max_num_timeout: 50
    stderr_to_stdout: true
