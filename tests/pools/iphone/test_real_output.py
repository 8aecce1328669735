from coldlap.pools.iphone.battery import read_battery
from coldlap.pools.iphone.devicectl import read_details


def test_the_details_of_a_phone(shared):
    phone = read_details((shared / "samples/ios/devicectl-device-info-head.txt").read_text())
    assert phone.device.model_dump(include={"id", "product", "os", "fingerprint", "simulated"}) == {
        "id": "00008120-0000000000000003",
        "product": "Apple iPhone 15 Plus",
        "os": "iOS 17.4.1",
        "fingerprint": {"hardware": "iPhone15,5", "os_build": "21E236"},
        "simulated": False,
    }
    assert (phone.reality, phone.developer_mode_status, phone.trouble) == (
        "physical",
        "enabled",
        None,
    )


def test_a_battery_reading(shared):
    battery = read_battery(
        (shared / "samples/ios/pymobiledevice3-battery-monitor.jsonl").read_text()
    )
    assert (battery.battery_c, battery.charging, battery.battery_percent) == (31.79, True, 93)
