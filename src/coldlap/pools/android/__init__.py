"""What Android phones have in common, on a desk or in a cloud: the lap script and its output."""
