"""The formulas of the scores, with one file for each family."""
