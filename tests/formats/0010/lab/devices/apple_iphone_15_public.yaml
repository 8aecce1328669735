# Needs AWS credentials and COLDLAP_FARM_PROJECT. See docs/device-farm.md and docs/iphone.md.
kind: device_farm
description: Any public iPhone 15 in AWS Device Farm, paid by the minute
platform: ios
fleet: public
select:
  model: Apple iPhone 15
memory_gb: 6
cooldown:
  blind_rest_s: 60
budget:
  minutes_per_run: 120
  minutes_per_day: 240
  lap_minutes: 2
