"""The trainable networks, one a file."""
