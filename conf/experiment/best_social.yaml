# @package _global_
# One second order run of the fast search, on ten million episodes. The paper's takes 1,536 million.
defaults:
  - override /task: social
  - override /search: fast

generations: 7000
