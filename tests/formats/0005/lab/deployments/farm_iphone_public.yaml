flow: benchmark
description: A public iPhone 15 in AWS Device Farm, nightly, paid by the minute. Paused until its pool and runtime are set up.
schedule: {cron: "30 3 * * *"}
parameters:
  models: [mv3]
  pools: [apple_iphone_15_public]
