"""Other programs and plain implementations that the benchmarks compare with."""
