# @package _global_
# A maze of your own, from a list of its edges and a table of walks.
target: actions
env:
  name: graph
  _target_: inherited_learned.envs.graph.own_maze
  edges: null        # a table with the columns source and target, and perhaps action; or example
  data: null         # a table with the columns episode and node, and perhaps group; or example
  directed: false    # true makes each edge one-way, as an action column does
  simulated: false   # true marks the trajectories as simulated in every run and table
  start: null        # the node that depth is measured from; where most episodes begin, if not set
  goal: null         # a node for the rollouts to find
  goal_column: null  # or the column of env.data that holds each episode's goal, which the network is shown
  charset: null      # of the files, if it is not UTF-8, UTF-16 or Windows-1252
  validation_fraction: 0.2
  split_seed: 0
