"""The canvas viewer as a Streamlit element, which writes clicks and boxes into the scene."""

import secrets

import streamlit as st

from echocast.plots.viewer import markup
from echocast.plots.viewer.animations import Animation
from echocast.plots.viewer.payload import pack
from echocast.ui.state.cache import SharedResults
from echocast.ui.state.scene import Scene, change_scene

PICTURE_BUDGET_BYTES = 200_000_000
_KEY, _VISIT = "viewer", "viewer.visit"
_MOUNT = """
export default function ({ data, parentElement, setTriggerValue }) {
  const viewer = viewerIn(parentElement);
  viewer.onPick = (mark) => setTriggerValue("mark", mark);
  viewer.show(data);
}
"""

cache = SharedResults[bytes](PICTURE_BUDGET_BYTES, len).get
"""Caches pictures for all tabs, so that only those that a widget changes are encoded again."""

_component = st.components.v2.component(
    "echocast_viewer", html=markup.HTML, css=markup.CSS, js=markup.JS + _MOUNT
)


def play(animation: Animation, scene: Scene) -> None:
    """Show an animation. Playback and zoom carry over from the last one until a reset."""
    visit = st.session_state.setdefault(_VISIT, secrets.token_hex(4))
    page = {"visit": visit, "point": scene.point}
    _component(key=_KEY, data=pack(animation, page), on_mark_change=lambda: _take_mark(scene))


def _take_mark(scene: Scene) -> None:
    mark = st.session_state[_KEY].get("mark") or {}
    if "point" in mark and scene.point is None:
        st.toast("That place's time series is below the maps.", icon=":material/south:")
    change_scene(**{name: tuple(map(int, mark[name])) for name in mark.keys() & {"box", "point"}})
