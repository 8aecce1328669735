"""The kinds of pool. Each reserves a device and runs laps on it."""
