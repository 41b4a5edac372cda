"""Training and evaluation whose results are stored, so that each is done only once."""
