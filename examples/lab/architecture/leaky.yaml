name: leaky
_target_: lab_cores.LeakyUnits
hidden_size: 32
slowest: 10.0
