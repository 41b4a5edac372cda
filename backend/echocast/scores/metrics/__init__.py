"""The formulas of the scores, one family a file."""
