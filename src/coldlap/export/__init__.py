"""Makes programs, checks them and keeps them in a cache."""
