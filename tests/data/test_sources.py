import shutil

import pytest

from echocast import open_radar
from echocast.data import sources
from echocast.data.datasets.mnist import MovingDigits
from echocast.data.sources import SOURCE_NAMES, SourceKind, fingerprint, open_source


@pytest.mark.parametrize("name", SOURCE_NAMES)
def test_a_named_data_set_opens_under_its_name_and_describes_itself(name):
    source = open_source(name)

    assert source.name == name and source.about
    assert fingerprint(name, quick=True) == fingerprint(name, quick=True)


def test_a_fingerprint_survives_a_copy_but_not_a_change(make, tmp_path):
    make.odim(tmp_path / "a" / "scan.h5", compression=None)
    original, copy = str(tmp_path / "a"), str(shutil.copytree(tmp_path / "a", tmp_path / "b"))
    quick = fingerprint(copy, quick=True)

    assert fingerprint(copy) == fingerprint(original)
    make.odim(tmp_path / "b" / "scan.h5", 5, compression=None)
    assert fingerprint(copy) != fingerprint(original)
    assert fingerprint(copy, quick=True) != quick


@pytest.mark.parametrize("quick", [False, True])
def test_the_fingerprint_of_a_simulated_set_changes_when_real_files_arrive(
    tmp_path, monkeypatch, quick
):
    monkeypatch.setenv("ECHOCAST_DATA", str(tmp_path))
    simulated = fingerprint("cikm", quick=quick)

    (tmp_path / "train.txt").write_text("train_1,0.5," + "7 " * 100)

    assert fingerprint("cikm", quick=quick) != simulated


def test_a_new_kind_of_source_needs_only_its_row(tmp_path, monkeypatch):
    class Toy(SourceKind):
        def recognises(self, location):
            return str(location).endswith(".toy")

        def open(self, location, options):
            return MovingDigits()

        def fingerprint(self, location, quick):
            return "toy"

    monkeypatch.setattr(sources, "SOURCE_KINDS", [Toy(), *sources.SOURCE_KINDS])
    path = tmp_path / "digits.toy"
    path.mkdir()

    assert open_radar(path, event="test-0").shape == (20, 64, 64)
    assert open_source(path).name == str(path)
    assert fingerprint(str(path)) == fingerprint(str(path), quick=True) == "toy"
