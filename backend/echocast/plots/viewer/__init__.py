"""The canvas viewer, for the Forecast page and the HTML report.

`animations` decides what each panel shows at each time step, `pictures` encodes the fields,
`payload` packs them as bytes, and the scripts in `static/` play them.
"""
