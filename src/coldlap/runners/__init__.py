"""The command line of each runner and the reader of its output."""
