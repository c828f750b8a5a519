# @package _global_
# One Slurm job for each job of the sweep, requeued on time-out and pre-emption. Needs the slurm extra.
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  mode: MULTIRUN        # without it Hydra ignores the launcher and runs on the login node
  launcher:
    timeout_min: 240
    max_num_timeout: 1000
    signal_delay_s: 60
    cpus_per_task: 2
    mem_gb: 8
    additional_parameters:
      requeue: true
