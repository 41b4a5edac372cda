"""The Phase estimation page's widgets."""
