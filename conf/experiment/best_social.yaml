# @package _global_
# One second order run of the fast search, on 256 million episodes: a sixth of the paper's.
defaults:
  - override /task: social
  - override /search: fast

generations: 100000
log_every: 500
