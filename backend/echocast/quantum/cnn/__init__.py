"""The parts of the quantum CNN study: samples, circuits, models, training and scores."""
