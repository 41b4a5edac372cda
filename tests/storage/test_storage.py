import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from echocast import InputError
from echocast.storage import partial_name, writing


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


def test_what_a_killed_writer_left_is_cleared_once_it_is_a_day_old(tmp_path):
    killed = (
        "import os, sys, pathlib; from echocast.storage import writing\n"
        "with writing(pathlib.Path(sys.argv[1])) as partial:\n"
        "    partial.write_text('half'); os._exit(1)"
    )
    for name in ("old.nc", "recent.gif"):
        subprocess.run([sys.executable, "-c", killed, tmp_path / name], check=False)
    (old,), (recent,) = tmp_path.glob(".*.nc"), tmp_path.glob(".*.gif")
    folder, users = tmp_path / partial_name(), tmp_path / ".mine.partial.nc"
    (folder / "blobs").mkdir(parents=True)
    users.touch()
    for path in (old, folder, users):
        os.utime(path, (time.time() - 25 * 3600,) * 2)

    with writing(tmp_path / "new.csv") as partial:
        partial.touch()

    assert set(tmp_path.iterdir()) == {recent, users, tmp_path / "new.csv"}
