"""The trainable networks, their building blocks and their recipes."""
