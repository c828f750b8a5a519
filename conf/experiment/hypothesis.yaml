# @package _global_
# Both orders on the paper's five tables, with the same seeds, for a paired comparison.
defaults:
  - override /task: social

replicates: 2

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      task.order: 1,2
      task.partner: paper0,paper1,paper2,paper3,paper4
