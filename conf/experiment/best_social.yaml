# @package _global_
# One second order run of the fast search, with more room, a longer race and connections that get cheaper.
defaults:
  - override /task: social
  - override /search: fast

task:
  hidden: 64
  connections: 400
search:
  fitness:
    connections: -0.0008
  cost_halving: 600
  blank_founders: false
  repeats: 16
  race:
    - {after: 0.0625, keep: 0.25}
    - {after: 0.25, keep: 0.0625}
generations: 12000
log_every: 500
