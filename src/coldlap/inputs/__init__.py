"""What a lap is fed, and what it gives back. Nothing here imports torch."""
