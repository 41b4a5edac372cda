"""Model comparisons and ablations."""
