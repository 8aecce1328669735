from coldlap.pools.iphone.tools import read_battery


def test_a_battery_reading(shared):
    battery = read_battery(
        (shared / "samples/ios/pymobiledevice3-battery-monitor.jsonl").read_text()
    )
    assert (battery.battery_c, battery.charging, battery.battery_percent) == (31.79, True, 93)
