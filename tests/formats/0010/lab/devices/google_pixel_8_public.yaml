# Needs AWS credentials and COLDLAP_FARM_PROJECT. See docs/device-farm.md.
kind: device_farm
description: Any public Pixel 8 in AWS Device Farm, paid by the minute
platform: android
fleet: public
select:
  model: Google Pixel 8
memory_gb: 8
budget:
  minutes_per_run: 120
  minutes_per_day: 240
