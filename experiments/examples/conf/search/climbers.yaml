name: climbers
population: 32
selection:
  _target_: my_lab.climbers
