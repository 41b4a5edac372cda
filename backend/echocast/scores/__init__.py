"""Forecast verification."""
