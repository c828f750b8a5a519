# @package _global_
generations: 2200         # just under five million episodes; a run ends sooner once it is solved
log_every: 25

task:
  _target_: evorep.maze.Maze
  world: 7                # odd, from 7 to 31
  exploration_steps: null # these four scale with the world when null: 150, 8, 14 and 24 at width 7
  shortest_route: null
  longest_route: null
  sub_steps: null
  growth: []              # narrower worlds to solve first, such as [7, 11]
  coordinates: given      # own: the network's outputs move nt-B, and nothing tells it where it is
  grids: 6                # at most
  connections: 24         # at most, between grids
  lag: true               # false evolves without connections within grids
  modulation: true        # false evolves without plasticity
  mazes: 64               # per generation
  blockages: true         # false evolves in open mazes alone, as a control
  stop_at: 0.99           # ends the run at this mean success on validation mazes; null never does
  test_mazes: 2048        # held out, for the final scores
  drawing: null           # a maze drawn as text, for evaluate and analyze
