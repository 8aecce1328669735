"""Who gets which device, and when."""
