flow: benchmark
description: A public iPhone 15 in AWS Device Farm, nightly, paid by the minute.
schedule: {cron: "30 3 * * *"}
paused: true  # It spends device minutes. Write false to turn it on.
parameters:
  models: [mv3]
  pools: [apple_iphone_15_public]
