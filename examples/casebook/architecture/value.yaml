name: value
_target_: value_task.ValueRNN
layer: rnn
