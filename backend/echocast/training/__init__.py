"""Training runs for every network."""
