import subprocess
import sys

import numpy as np
import pytest

from echocast.data.datasets.source import SPLITS
from echocast.data.sources import open_source
from echocast.maintenance.archive import pack_archive
from echocast.quantity import DBZ


def test_packing_keeps_the_split_and_the_test_pixels(shared_data, tmp_path):
    for folder in ("nju_cpol/data_dir_001", "nju_cpol/data_dir_002", "sevir/demo_0"):
        for file in sorted((shared_data / folder).rglob("*.*"))[: 25 if "sevir" in folder else 2]:
            copy = tmp_path / "archive" / file.relative_to(shared_data)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(file.read_bytes())

    pack_archive(tmp_path / "archive", tmp_path / "corpus")

    source = open_source(tmp_path / "corpus")
    original = np.load(min((shared_data / "nju_cpol" / "data_dir_002").iterdir()))
    assert [source.ids(split) for split in SPLITS] == [["sevir-demo0"], ["nju-001"], ["nju-002"]]
    assert source.load("sevir-demo0").quantity == DBZ
    np.testing.assert_array_equal(source.load("nju-002").values[0] >= 30, original >= 30)


@pytest.mark.parametrize("written", [0, 1])
def test_a_killed_pack_is_refused_until_it_is_packed_again(tmp_path, cli, written):
    archive, corpus = tmp_path / "archive", tmp_path / "corpus"
    for number in ("001", "002"):
        (folder := archive / "nju_cpol" / f"data_dir_{number}").mkdir(parents=True)
        for frame in range(2):
            np.save(folder / f"frame_{frame:03}.npy", np.full((16, 16), 30, np.float32))
    killed_while_writing = (
        "import os, sys; from echocast.maintenance import archive; from pathlib import Path\n"
        f"steps = iter([archive.write_event] * {written} + [lambda *_: os._exit(9)])\n"
        "archive.RECORDS_AT_ONCE, archive.write_event = 1, lambda *given: next(steps)(*given)\n"
        "archive.pack_archive(*map(Path, sys.argv[1:]))"
    )
    killed = subprocess.run([sys.executable, "-c", killed_while_writing, archive, corpus])
    assert (killed.returncode, len(list(corpus.rglob("*.echo")))) == (9, written)

    assert "did not finish" in cli("train", "--model=convlstm", "--data", corpus, status=2).stderr

    pack_archive(archive, corpus)
    assert [open_source(corpus).ids(split) for split in SPLITS] == [[], ["nju-001"], ["nju-002"]]
