"""Linux boards that are reached over SSH."""
