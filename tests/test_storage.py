from pathlib import Path

import pytest

from echocast import InputError
from echocast.storage import writing


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text("old")

    with pytest.raises(InputError, match="No space left"), writing(path) as partial:
        partial.write_text("half")
        raise OSError(28, "No space left on device")

    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_file_that_a_reader_holds_for_a_moment_is_still_replaced(tmp_path, monkeypatch):
    replace, refusals = Path.replace, [PermissionError(13, "Access is denied")] * 2

    def as_on_windows(source, target):
        if refusals:
            raise refusals.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    with writing(tmp_path / "job.json") as partial:
        partial.write_text("new")

    assert (tmp_path / "job.json").read_text() == "new"
