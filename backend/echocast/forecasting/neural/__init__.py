"""Running the published networks on real radar."""
