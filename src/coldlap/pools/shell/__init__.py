"""What devices with a shell have in common: the lap script, its files and its output."""
