# Each run is a process on this machine.
name: local
jobs: null           # runs at once; as many as cores and memory allow, if not set
mem_gb: 1.5          # to allow for each run
