"""Tools that rebuild what EchoCast ships: weights, the packed archive, samples and maps."""
