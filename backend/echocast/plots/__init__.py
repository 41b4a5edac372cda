"""Drawing: colour scales, charts, maps, loops and the viewer."""
