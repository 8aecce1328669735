description: Pick models, configs and pools, and measure them now. These runs go before scheduled ones.
flow: benchmark
parameters:
  models: [mv3]
  pools: [host]
