# @package _global_
# People's choices, trial by trial: a public data set, or a table of your own.
defaults:
  - /common/choice_task@_global_
  - _self_
  - override /encoding: onehot
  - override /architecture: disrnn

env:
  name: choices
  _target_: inherited_learned.envs.choice_table.people
  data: fitzgerald2017  # or dezfouli2019, or the path or pattern of your own tables
  model: null        # the cognitive model, by its file in cognitive/; a preset's own, if not set
  folds: 10          # by participant; or by episode, with env.split_by=episode
  fold: 0            # the one that is held out
  split_seed: 0
  # The rest is for your own table, and names its columns.
  participant: null  # the column that says who chose; or <file>
  choice: null       # the column of responses
  reward: null       # that of outcomes
  episode: null      # where a participant starts afresh; one episode for each participant and file, if not set
  stimulus: null     # a category that is known before the choice
  session: null      # where new stimuli begin, but the network's state goes on
  trial: null        # a number that is checked to rise within each episode and session
  inputs: null       # further columns that are known before the choice
  after: null        # further columns that are known only after it; the network sees them on the next trial
  categorical: null  # those of inputs, after and labels whose numbers stand for categories
  signal: null       # a measured number for each trial, which is predicted and is never an input
  context: null      # a hidden state; a block is a run of one
  correct: null      # the better response
  labels: null       # further columns to audit, and to correlate with the latents
  keep: null         # columns that are only copied to latents.tsv, such as onsets
  only: null         # which rows are trials: column:value, or a column that is filled in on them alone
  responses: null    # the choice column's values; needed for more than two
  no_response: null  # further marks of a missed trial
  decimal: null      # . or , for a file that does not show which it uses
  charset: null      # of the files, if it is not UTF-8, UTF-16 or Windows-1252
  simulated: false   # true marks the table as simulated in every run and table

pretrain:
  agents: null       # if set, train.* runs on this many agents of the fitted model, and fine-tuning on the people
  finetune_epochs: 5  # on the people, after the agents
  finetune_lr: 1.0e-3  # the learning rate of those epochs
