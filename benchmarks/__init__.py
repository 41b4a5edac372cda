"""Timings and skill beside peers. Run them with `python -m benchmarks`."""
