"""Finding and filling radar outages before a model sees its input."""
