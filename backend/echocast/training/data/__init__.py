"""From events to the batches that a network trains on."""
