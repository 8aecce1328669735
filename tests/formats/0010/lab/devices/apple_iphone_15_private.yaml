# Needs AWS credentials, COLDLAP_FARM_PROJECT and private units. See docs/device-farm.md.
kind: device_farm
description: Your private iPhone 15s in AWS Device Farm
platform: ios
fleet: private
select:
  model: Apple iPhone 15
memory_gb: 6
cooldown:
  min_rest_s: 120
  blind_rest_s: 60
budget:
  minutes_per_run: 150
  minutes_per_day: 1440
  lap_minutes: 2
