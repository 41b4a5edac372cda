"""Notices of gaps between a case's frames, and of files that were left out."""

from collections.abc import Sequence

import streamlit as st

from echocast.data.files.left_out import explain, first_few
from echocast.sequence import LeftOut, RadarSequence
from echocast.ui.shell.layout import plain


def feed_notice(radar: RadarSequence) -> None:
    """List the gaps, the latest first, and the files that were left out."""
    gaps = [_absence(radar, at) for at in radar.gaps[::-1] if radar.absent_before(at) != 0]
    left_out_notice(radar.left_out, f"Frames are absent {first_few(gaps)}." if gaps else "")


def _absence(radar: RadarSequence, gap: int) -> str:
    assert radar.times
    before, after = radar.times[gap - 1 : gap + 1]
    if radar.absent_before(gap) == 1:
        return f"at {before + (after - before) / 2:%Y-%m-%d %H:%M} UTC"
    return f"between {radar.label(gap - 1)} and {radar.label(gap)}"


def left_out_notice(files: Sequence[LeftOut], on_gaps: str) -> None:
    """A warning where frames are lost, and a caption where there are only stray files."""
    text = "  \n".join(map(plain, filter(None, [*explain(files), on_gaps])))
    if on_gaps or not all(each.stray for each in files):
        st.warning(text, icon=":material/warning:")
    elif text:
        st.caption(text)
