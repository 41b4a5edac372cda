"""The read options that choose part of the data or change its values."""

from typing import Any

from echocast.data.options import ReadOptions, as_text

SELECTIONS = {
    "frames": "frames {}:{}",
    "crop": "rows {}:{} and columns {}:{}",
    "bbox": "the box {},{},{},{}",
    "coarsen": "coarsened by {}",
    "zr": "Z = {} R^{}",
}
"""The read options that change what is scored, in words. The others say what the files hold."""


def describe_selection(options: dict[str, Any]) -> str:
    """The `SELECTIONS` among some read options, in words; empty if there are none."""
    given = ReadOptions.from_dict(options).to_dict()
    return ", ".join(
        words.format(*as_text(given[name]).split(","))
        for name, words in SELECTIONS.items()
        if name in given
    )


def without_selection(options: ReadOptions) -> ReadOptions:
    """Just the options that say what the files hold."""
    return options.updated(dict.fromkeys(SELECTIONS))
