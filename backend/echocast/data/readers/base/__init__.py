"""What the readers are built on: the header that they return, and the containers they share."""
