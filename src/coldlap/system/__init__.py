"""This machine: time, interrupts, child processes and files."""
