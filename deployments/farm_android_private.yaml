flow: benchmark
description: Private rooted Pixel 3s in AWS Device Farm, every two hours. Paused until its pool and runtime are set up.
schedule: {every: 2h}
parameters:
  models: [mv3]
  pools: [google_pixel_3_farm_private_rooted]
