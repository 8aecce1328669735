# Needs AWS credentials, COLDLAP_FARM_PROJECT and private units. See docs/device-farm.md.
kind: device_farm
description: Your private rooted Pixel 3s in AWS Device Farm, with locked clocks
platform: android
fleet: private
select:
  model: Google Pixel 3
  # Add a label or an instance if not all of them are rooted.
memory_gb: 4
root: true
clocks: locked
cooldown:
  min_rest_s: 120
budget:
  minutes_per_run: 150
  minutes_per_day: 1440
