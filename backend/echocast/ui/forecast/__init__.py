"""The Forecast page's widgets."""
