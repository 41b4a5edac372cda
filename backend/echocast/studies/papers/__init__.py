"""The source papers' experiments: how they are specified, run and reported."""
