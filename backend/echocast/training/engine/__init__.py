"""The training loop: steps, optimisers, validation, checkpoints and processes."""
