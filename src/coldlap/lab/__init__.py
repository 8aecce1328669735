"""Reads a lab, and turns a request into a plan of jobs."""
