version: 1
population: 64
selection:
  _target_: evorep.evolution.groups
  group_size: null
  elites: 1
  pressure: 16.0
  scramble_every: null
mutation:
  _target_: evorep.social.local_edits
  edits: {weight: 18, bias: 3, function: 0.5, rewire: 5, add: 30, duplicate: 32, delete: 13}
  again: 0.45
  gated: 0.7
  plastic: 0.2
  hidden: 0.45
  shared: 0.35
  errors: 0.3
  fresh: 0.45
  deeper: 0.8
  round_values: 0.4
  swap: 0.3
  noise: 0.2
fitness:
  accuracy: 0.0
  performance: 0.0
  margin: 0.0
  shortfall: -0.3
  connections: -0.0002
race:
  - {after: 0.25, keep: 0.125}
repeats: 4
