"""`coldlap doctor`: checks the set-up, and writes the archive for a bug report."""
