# @package _global_
# One second order run of a search that favours no circuit. Its networks are tangled, and need the room.
defaults:
  - override /task: social
  - override /search: local_edits

task:
  hidden: 96
  connections: 400
generations: 30000
log_every: 500
