"""The Scores page's widgets."""
