"""Turning past frames into forecasts."""
