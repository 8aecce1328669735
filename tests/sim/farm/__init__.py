"""A simulated AWS Device Farm on loopback, which real boto3 talks to and which runs test specs."""
