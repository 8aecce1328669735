flow: benchmark
description: A public Pixel 8 in AWS Device Farm, nightly, paid by the minute. Paused until its pool and runtime are set up.
schedule: {cron: "0 3 * * *"}
parameters:
  models: [mv3]
  pools: [google_pixel_8_public]
