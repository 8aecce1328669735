"""The machine that coldlap runs on, as a pool of one device."""
