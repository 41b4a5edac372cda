"""What the two quantum pages share."""

import streamlit as st
from plotly.graph_objects import Figure


def show_charts(*figures: Figure) -> None:
    """Charts side by side."""
    for column, figure in zip(st.columns(len(figures)), figures, strict=True):
        column.plotly_chart(figure, config={"displaylogo": False})
