flow: benchmark
description: Private iPhone 15s in AWS Device Farm, every two hours. Paused until its pool and runtime are set up.
schedule: {every: 2h}
parameters:
  models: [mv3]
  pools: [apple_iphone_15_private]
