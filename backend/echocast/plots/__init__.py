"""Colour scales, curves, maps and loops."""
