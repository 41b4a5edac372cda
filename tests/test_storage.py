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
