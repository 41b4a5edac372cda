"""Running EchoNet: its single field, probabilities and ensemble members."""
