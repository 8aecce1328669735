"""The one loop that takes laps, and the strategies that tell it which."""
