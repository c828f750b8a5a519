# @package _global_
# One second order run of the fast search, with clocks, more room and a longer race.
defaults:
  - override /task: social
  - override /search: fast

task:
  hidden: 64
  connections: 400
search:
  mutation: {clocks: 0.03, links: 0.2, nudges: 0.2}
  fitness:
    connections: -0.0008
  cost_halving: 600
  blank_founders: false
  repeats: 16
  race:
    - {after: 0.0625, keep: 0.25}
    - {after: 0.25, keep: 0.0625}
generations: 14000
log_every: 500
