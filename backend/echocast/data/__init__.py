"""Radar files and data sets, read into sequences."""
