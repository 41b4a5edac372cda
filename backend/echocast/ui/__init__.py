"""Streamlit state, widgets and components."""
