"""The ways to measure, one in each module, and the frame that they all run in."""
