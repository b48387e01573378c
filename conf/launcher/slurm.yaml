# @package _global_
defaults:
  - override /hydra/launcher: submitit_slurm

launcher:
  name: slurm
  partition: null
  account: null
  timeout_min: 60    # a run that needs longer is requeued, and resumes
  mem_gb: 3
  cpus: 1
  gpus: 0
  array_parallelism: 256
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
