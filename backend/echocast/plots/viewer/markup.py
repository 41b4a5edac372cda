"""The viewer's HTML, CSS and JavaScript as text, and a copy that plays with no server."""

import base64
from pathlib import Path

from echocast.plots.exhibit import Exhibit
from echocast.plots.viewer.animations import forecast_animation
from echocast.plots.viewer.payload import pack

STATIC = Path(__file__).parent / "static"
SCRIPTS = ("payload", "camera", "overlay", "panel", "legend", "player", "pointer", "viewer")


def _read(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


HTML = _read("viewer.html")
CSS = _read("viewer.css")
JS = "\n".join(_read(f"{name}.js") for name in SCRIPTS)
"""One module's text. `viewerIn(root).show(bytes)` plays a payload in a root that holds `HTML`."""


def standalone_html(exhibit: Exhibit) -> str:
    """An HTML fragment in which the exhibit plays offline. A page can hold one."""
    payload = base64.b64encode(pack(forecast_animation(exhibit, chances=True))).decode()
    return f"""<div id="echocast-viewer">
<template shadowrootmode="open"><style>{CSS}</style>{HTML}</template>
</div>
<script type="module">
{JS}
const text = atob("{payload}");
const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
viewerIn(document.getElementById("echocast-viewer").shadowRoot).show(bytes);
</script>"""
