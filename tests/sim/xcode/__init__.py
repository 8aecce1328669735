"""A simulated Mac with Xcode and iPhones, at the command line of its tools."""
