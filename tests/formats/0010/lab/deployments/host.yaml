description: mv3 on this machine, every two hours. It needs no set-up.
flow: benchmark
schedule:
  every: 2h
parameters:
  models: [mv3]
  pools: [host]
