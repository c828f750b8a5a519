# @package _global_
# Mazes 15 wide. The world grows as each width is solved.
defaults:
  - override /task: maze
  - override /search: fast

task:
  world: 15
  growth: [7, 11]
generations: 400
log_every: 5
