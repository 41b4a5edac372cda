import errno
import gzip
import io
import shutil
import tarfile
import tempfile
from functools import cache
from pathlib import Path
from unittest.mock import Mock

import pytest
from numpy.testing import assert_array_equal

from echocast import InputError, open_radar
from echocast.data.files import unpacking
from echocast.data.opening import scan_radar
from echocast.data.readers.base import gzipped as copies
from echocast.data.uploads import store_upload


@pytest.fixture
def folder(make, tmp_path):
    for minute in range(0, 60, 5):
        make.odim(tmp_path / "radar" / f"{minute:02}.h5", minute)
    return tmp_path / "radar"


@pytest.fixture
def gzipped(folder):
    for file in list(folder.iterdir()):
        file.with_suffix(".h5.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    return folder


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setattr(copies, "_copies", cache(copies._copies.__wrapped__))
    return tmp_path / "temporary"


@pytest.mark.parametrize("kind", ["tar", "gztar", "bztar", "xztar"])
def test_a_tar_opens_all_its_members_however_it_arrives(folder, tmp_path, kind):
    path = Path(shutil.make_archive(tmp_path / "feed" / "storm", kind, folder))
    renamed = shutil.copy(path, tmp_path / "download")
    upload = store_upload([(path.name, io.BytesIO(path.read_bytes()))], tmp_path / "visitor")

    for source in (path, path.parent, renamed, upload):
        assert len(open_radar(source)) == 12


def test_a_damaged_tar_in_a_folder_of_tars_is_left_out(folder, tmp_path):
    path = Path(shutil.make_archive(tmp_path / "feed" / "a", "gztar", folder))
    path.with_name("b.tar.gz").write_bytes(path.read_bytes()[:-200])

    radar = open_radar(path.parent)

    assert (len(radar), [each.path.name for each in radar.left_out]) == (12, ["b.tar.gz"])


def test_a_tar_that_is_cut_anywhere_is_refused(folder, tmp_path):
    path = Path(shutil.make_archive(tmp_path / "a", "tar", folder))
    with tarfile.open(path) as archive:
        third = archive.getmembers()[3]

    for length in (third.offset, third.offset + 100, third.offset_data + 100):
        (tmp_path / f"{length}.tar").write_bytes(path.read_bytes()[:length])
        with pytest.raises(InputError, match=f"Cannot unpack {length}.tar, which may be cut short"):
            open_radar(tmp_path / f"{length}.tar")


def test_a_tar_writes_no_link_and_nothing_outside_its_folder(folder, tmp_path, monkeypatch):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.add(folder / "00.h5", "../../00.h5")
        link = tarfile.TarInfo("05.h5")
        link.type, link.linkname = tarfile.SYMTYPE, str(folder / "05.h5")
        archive.addfile(link)

    unpacking.extract(tmp_path / "a.tar", "a.tar", tmp_path / "x" / "y" / "z")

    assert list((tmp_path / "x").rglob("*.h5")) == [tmp_path / "x" / "y" / "z" / "00.h5"]
    monkeypatch.setattr(unpacking, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="past the limit"):
        open_radar(tmp_path / "a.tar")


def test_copies_of_gzipped_files_do_not_pile_up(make, gzipped, temporary, monkeypatch):
    monkeypatch.setattr(copies, "BYTES_KEPT", 1000)
    lazy = scan_radar(gzipped)

    assert_array_equal(lazy.load().values, [make.DBZ] * 12)
    assert len(list(temporary.glob("*/*"))) == 4


def test_a_gzipped_file_is_unzipped_once_for_header_and_pixels(make, gzipped, monkeypatch):
    unzip = Mock(wraps=copies._unzip)
    monkeypatch.setattr(copies, "_unzip", unzip)

    assert_array_equal(open_radar(gzipped).values, [make.DBZ] * 12)
    assert unzip.call_count == 12


def test_another_process_reads_gzipped_pixels_from_its_own_copies(make, gzipped, temporary):
    lazy = scan_radar(gzipped)
    copies._copies.cache_clear()

    assert_array_equal(lazy.load().values, [make.DBZ] * 12)


@pytest.mark.parametrize("source", ["one file", "folder", "zip", "tar", "folder of tars"])
def test_a_full_temporary_folder_is_not_blamed_on_a_file(
    gzipped, tmp_path, temporary, monkeypatch, source
):
    paths = {"one file": gzipped / "00.h5.gz", "folder": gzipped, "folder of tars": tmp_path / "t"}
    paths |= {
        kind: shutil.make_archive(tmp_path / kind[0] / "a", kind, gzipped)
        for kind in ["zip", "tar"]
    }
    real_open = io.open

    def no_room(file, mode="r", *others, **named):
        if "w" in mode and Path(file).is_relative_to(temporary):
            raise OSError(errno.EDQUOT, "Disk quota exceeded")
        return real_open(file, mode, *others, **named)

    monkeypatch.setattr("io.open", no_room)
    monkeypatch.setattr("builtins.open", no_room)

    with pytest.raises(InputError, match=r"^The temporary folder, .* has no room .*TMPDIR"):
        open_radar(paths[source])
    assert not list(temporary.glob("*/*"))
