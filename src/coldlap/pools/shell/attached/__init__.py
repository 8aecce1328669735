"""The driver of devices whose shell this machine reaches itself, through adb or SSH."""
