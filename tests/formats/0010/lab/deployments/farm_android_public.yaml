flow: benchmark
description: A public Pixel 8 in AWS Device Farm, nightly, paid by the minute.
schedule: {cron: "0 3 * * *"}
paused: true  # It spends device minutes. Write false to turn it on.
parameters:
  models: [mv3]
  pools: [google_pixel_8_public]
