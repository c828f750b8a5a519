# @package _global_
# Eight mental bits. A lifetime is 256 episodes, so the race spends just one.
defaults:
  - override /task: social
  - override /search: fast

task:
  partner: random
  mental_bits: 8
  environments: 12
  rounds: 4
  hidden: 64          # with 24, a search can run out of free neurons before it has a cell for every bit
  connections: 500
search:
  repeats: 1
  race:
    - {after: 0.0625, keep: 0.125}
    - {after: 0.25, keep: 0.03}
  fitness:
    connections: -0.0002
generations: 10000
log_every: 500
