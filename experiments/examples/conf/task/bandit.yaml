# @package _global_
generations: 200

task:
  _target_: my_lab.Bandit
  better_arm_pays: 0.8
