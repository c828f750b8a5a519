# @package _global_
# The social paper: five evolved base behaviours, each with a first and a second order run.
defaults:
  - override /task: social
  - override /search: paper

task:
  partner: evolve
generations: ${evorep.product:300000,${task.order}}
log_every: 500

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      task.order: 1,2
      seed: range(5)
