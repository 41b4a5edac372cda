"""The Inside page's widgets."""
