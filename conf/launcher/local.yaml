# @package _global_
# Jobs side by side on this machine, each with one GPU or, without any, one core. Needs the joblib extra.
defaults:
  - override /hydra/launcher: joblib

devices: 1

hydra:
  mode: MULTIRUN
  launcher:
    n_jobs: ${evorep.workers:}
    batch_size: 1
