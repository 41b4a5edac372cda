"""Maps, loops and film strips, rendered with Matplotlib."""
