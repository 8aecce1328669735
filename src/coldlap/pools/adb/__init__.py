"""Android phones on a desk, through an adb server."""
