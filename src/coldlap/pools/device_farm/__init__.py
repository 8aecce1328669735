"""Phones in AWS Device Farm, public or private, Android or iOS."""
