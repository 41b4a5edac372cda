"""Charts for the pages: Plotly figures and SVG diagrams."""
