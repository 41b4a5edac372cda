"""The parts around phase estimation: typed input, precision and a shift as a phase."""
