# @package _global_
# The maze paper, as far as it is stated: success is the only reward, and there are no restarts.
defaults:
  - override /task: maze
  - override /search: paper

generations: 5000
log_every: 100
