"""The layers, cells and base classes from which the networks are built."""
