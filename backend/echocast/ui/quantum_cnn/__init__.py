"""The Quantum CNN page's widgets."""
