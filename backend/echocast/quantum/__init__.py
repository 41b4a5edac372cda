"""State-vector simulations: phase estimation and a quantum CNN."""
