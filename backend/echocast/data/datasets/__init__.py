"""Data sets: collections of events that are split for training and testing."""
