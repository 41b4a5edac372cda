import json
import subprocess
import sys
from datetime import UTC, date, datetime

import h5py
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from echocast import open_radar
from echocast.data.datasets.sevir_bucket import fetch_event
from echocast.data.datasets.sevir_catalogue import read_catalogue, search
from echocast.data.datasets.source import SPLITS
from echocast.data.options import ReadOptions
from echocast.data.sources import open_data_set, open_source
from echocast.errors import InputError
from echocast.quantity import VIL, vil_kg_m2


def splits(source):
    return [source.ids(split) for split in SPLITS]


def test_a_native_event_is_time_first_north_up_and_masked(tmp_path, write_sevir):
    radar = open_radar(write_sevir(tmp_path / "storms.h5"), event="S2")

    assert (radar.shape, radar.quantity, radar.times) == ((49, 48, 48), VIL, None)
    assert radar.values[2, -1, 0] == 101
    assert np.argwhere(np.isnan(radar.values)).tolist() == [[0, 0, 47]]
    assert radar.grid.crs is None and radar.grid.pixel_km == 8


def test_the_catalogue_gives_times_place_and_the_published_split(bucket):
    source = open_source(bucket)
    radar = source.load("S1")

    assert splits(source) == [["S3"], ["S1"], ["S2"]]
    assert "none from before 2019" in source.split_rule
    assert radar.times[0] == datetime(2019, 5, 12, 16, 32, tzinfo=UTC)
    assert radar.grid.lon_lat(23.5, 23.5) == pytest.approx((-98, 38), abs=0.002)
    assert radar.grid.pixel_km == pytest.approx(8, abs=0.01)


@pytest.fixture
def native(tmp_path, write_sevir, catalogue_text):
    """Write a file with ids cut to 10 bytes, and a catalogue of (id, time, pct_missing) rows."""
    header, _, template, *_ = catalogue_text.splitlines()
    name, _, _, _, *others = template.split(",")[1:]

    def write(*events):
        rows = [
            ",".join([event, name, str(index), "vil", time, *others, str(missing)])
            for index, (event, time, missing) in enumerate(events)
        ]
        (tmp_path / "CATALOG.csv").write_text("\n".join([f"{header},pct_missing", *rows[::-1]]))
        return write_sevir(tmp_path / name, [event[:10] for event, _, _ in events])

    return write


def test_the_published_split_drops_missing_pixels_and_then_repeated_ids(native):
    source = open_source(
        native(
            ("S1", "2018-07-01 12:00", 0),
            ("S2", "2019-06-02 12:00", 0.003),
            ("S3", "2019-06-03 12:00", 0),
            ("S3", "2019-06-03 13:00", 0),
            ("S4", "2019-06-04 12:00", 0),
            ("S4", "2019-06-04 13:00", 0.5),
            ("S5", "2019-06-01 00:00", 0),
        )
    )

    assert splits(source) == [["S1"], ["S5"], ["S4"]]
    assert source.split_rule.startswith("As published") and "4 of the 7" in source.split_rule
    assert source.load("S2").values[2, -1, 0] == 101
    assert [source.load(position).times[0].hour for position in ("2", "3")] == [10, 11]


@pytest.mark.parametrize("renamed", [False, True])
def test_ids_that_a_file_cuts_short_are_joined_by_their_index(native, renamed):
    events = [(f"R1906021200700{n}", f"2019-06-02 1{n}:00", 0) for n in range(5)]
    file = native(*events)
    source = open_source(file.rename(file.with_name("mine.h5")) if renamed else file)

    radar = source.load("R19060212007004")

    assert source.ids("test") == [event for event, _, _ in events]
    assert (radar.values[2, -1, 0], radar.times[0].hour) == (104, 12)
    assert source.load("R190602120").values[2, -1, 0] == 100


def test_without_a_catalogue_cut_ids_lose_no_event_and_claim_no_published_split(
    tmp_path, write_sevir
):
    source = open_source(write_sevir(tmp_path / "random.h5", ["R190602120"] * 5))

    assert [source.load(event).values[2, -1, 0] for event in source.ids("test")] == [
        *range(100, 105)
    ]
    assert source.split_rule.startswith("By the published dates")


def test_a_lone_event_with_missing_pixels_still_opens(native):
    file = native(("S1", "2019-06-02 12:00", 0.1))

    assert open_radar(file).times is not None
    assert "would drop every event here" in open_source(file).split_rule


def test_a_download_accepts_a_cut_id_and_remembers_that_it_repeats(native, web, tmp_path):
    event = "R19060212007001"
    web.folder = tmp_path / "served"
    file = native(*[(event, "2019-06-02 12:00", 0)] * 2, ("S2", "2019-06-03 12:00", 0))
    served = web.folder / "data" / file.relative_to(tmp_path)
    served.parent.mkdir(parents=True)
    file.rename(served)

    for wanted in (event, "S2"):
        fetch_event(read_catalogue(tmp_path / "CATALOG.csv"), wanted)

    assert splits(open_source("sevir")) == [[], [], ["S2"]]
    assert open_radar("sevir", event=event).times is not None


def test_the_real_catalogue_leaves_out_what_pandas_counts(shared_data):
    path = shared_data / "sevir" / "CATALOG.csv"
    assert (
        read_catalogue(path)["left_out"].sum() == (pd.read_csv(path).pct_missing > 0).sum() == 326
    )


def test_offsets_that_do_not_fit_give_no_times_and_say_so(bucket, catalogue_text):
    (bucket / "CATALOG.csv").write_text(catalogue_text.replace("-118:", ""))
    radar = open_radar(bucket, event="S1")
    assert radar.times is None and "offsets do not fit 49 frames" in radar.notes[0]


def test_a_source_and_an_event_are_each_coarsened_once():
    event = "simulated-test-1"
    assert open_source("sevir", ReadOptions(coarsen=3)).load(event).shape == (49, 128, 128)
    assert open_radar("sevir", event=event, coarsen=3).shape == (49, 128, 128)


def test_without_a_catalogue_names_date_the_events(tmp_path, write_sevir):
    write_sevir(tmp_path / "SEVIR_VIL_STORMEVENTS_2018_0701_1231.h5", ["S1"])
    write_sevir(tmp_path / "SEVIR_VIL_STORMEVENTS_2019_0101_0630.h5", ["S2"])
    random = ["R19053112007001", "R19060112007002"]
    write_sevir(tmp_path / "SEVIR_VIL_RANDOMEVENTS_2019_0501_0831.h5", random)

    source = open_source(tmp_path)

    assert splits(source) == [["S1"], [random[0], "S2"], [random[1]]]
    assert source.split_rule.startswith("Not the published split")


@pytest.mark.parametrize("suffix", ["", "_vil"])
def test_in_and_out_arrays_are_joined(tmp_path, suffix):
    with h5py.File(tmp_path / "nowcast_testing.h5", "w") as file:
        file[f"IN{suffix}"] = np.full((2, 8, 8, 13), 20, np.uint8)
        file[f"OUT{suffix}"] = np.full((2, 8, 8, 12), 80, np.int16)

    source = open_source(tmp_path / "nowcast_testing.h5")

    assert (source.frames_in, source.frames_out, len(source.ids("test"))) == (13, 12, 2)
    assert source.load("1").values[:, 0, 0].tolist() == [20] * 13 + [80] * 12


def test_normalised_arrays_are_not_mistaken_for_codes(tmp_path):
    with h5py.File(tmp_path / "scaled.h5", "w") as file:
        file["vil"] = np.full((1, 8, 8, 49), 0.3)
    with pytest.raises(InputError, match="rescaled"):
        open_radar(tmp_path / "scaled.h5")


def test_png_frames_run_in_numeric_order_and_a_lost_one_is_named(tmp_path):
    for part, first, count in (("preds", 0, 5), ("targets", 5, 12)):
        (tmp_path / part).mkdir()
        for number in range(count):
            Image.new("L", (8, 8), first + number).save(tmp_path / part / f"{number}.png")
    assert open_radar(tmp_path).values[:, 0, 0].tolist() == list(range(17))

    (tmp_path / "targets" / "3.png").unlink()
    with pytest.raises(InputError, match="frame 3"):
        open_radar(tmp_path)


def test_real_pngs_match_the_reference_values(shared_data):
    entries = json.loads((shared_data / "expected.json").read_text())["files"]
    expected = next(entry for entry in entries if entry["path"] == "sevir/demo_2/preds/0.png")

    frame = vil_kg_m2(open_radar(shared_data / "sevir" / "demo_2").values[0])

    assert (frame > 0).sum() == expected["wet"]
    assert frame.max() == pytest.approx(expected["max"], abs=0.001)
    assert np.argwhere(frame == frame.max())[0].tolist() == expected["max_row_col"]
    assert open_data_set(shared_data) is None


def test_a_truncated_file_beside_a_whole_one_is_named(tmp_path, write_sevir):
    whole = write_sevir(tmp_path / "SEVIR_VIL_1.h5")
    (tmp_path / "SEVIR_VIL_2.h5").write_bytes(whole.read_bytes()[:9000])
    with pytest.raises(InputError, match=r"SEVIR_VIL_2\.h5 is damaged"):
        open_source(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="needs sparse files and /proc")
def test_one_event_of_a_4_gb_file_opens_in_under_300_mb(tmp_path):
    with h5py.File(tmp_path / "large.h5", "w") as file:
        file["id"] = np.array([f"S{number}" for number in range(600)], "S")
        file.create_dataset("vil", (600, 384, 384, 49), np.uint8)[599] = 77
    script = (
        "import sys, echocast; print(echocast.open_radar(sys.argv[1], event='S599').values.min());"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )

    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "large.h5"])

    code, peak_kb = map(float, output.split())
    assert (tmp_path / "large.h5").stat().st_size > 4e9
    assert code == 77 and peak_kb < 300_000


def _respelt(text, form):
    for time in ("2019-05-12 18:30:00", "2019-06-01 00:55:00", "2019-01-19 03:00:00"):
        text = text.replace(time, datetime.fromisoformat(time).strftime(form))
    return text


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("+proj=laea", "#NAME?").replace("\n", "\r\n"),
        lambda text: _respelt(text, "%m/%d/%y %H:%M"),
        lambda text: _respelt(text, "%d.%m.%Y %H:%M"),
        lambda text: _respelt(text, "%m/%d/%Y %I:%M:%S %p"),
        lambda text: text.replace(",", ";").replace(".", ",").replace(",h5", ".h5"),
        lambda text: "My storms\n\n" + text.replace("id,file_name", "ID,File_Name") + ",,,\n\n",
    ],
)
def test_a_catalogue_saved_by_a_spreadsheet_reads_the_same(bucket, catalogue_text, change):
    (bucket / "saved.csv").write_bytes(change(catalogue_text).encode())
    saved, clean = read_catalogue(bucket / "saved.csv"), read_catalogue(bucket / "CATALOG.csv")
    assert saved.to_dict("records") == clean.to_dict("records")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace("time_utc", "when"), "lacks the columns time_utc"),
        (lambda text: text.replace("28.8", "#REF!"), "S3 has llcrnrlat '#REF!'"),
        (lambda text: text.replace("2019-01-19 03:00:00", "43484.125"), "S3 has time_utc"),
        (lambda text: text.replace("S3", "../x"), "has id"),
        (lambda text: text.replace("2,vil,", "2,vil.,"), "S3 has img_type"),
        (
            lambda text: _respelt(text.split("S3")[0], "03/04/19 %H:%M"),
            "day first or month first",
        ),
    ],
)
def test_a_catalogue_beyond_repair_is_refused_with_the_cause(
    tmp_path, catalogue_text, change, message
):
    (tmp_path / "saved.csv").write_text(change(catalogue_text))
    with pytest.raises(InputError, match=message):
        read_catalogue(tmp_path / "saved.csv")


def test_the_real_damaged_catalogue_reads(shared_data):
    table = read_catalogue(shared_data / "sevir" / "CATALOG.csv")
    assert len(table) == 851
    assert table["time_utc"].iloc[0] == datetime(2019, 5, 12, 18, 30, tzinfo=UTC)


def test_search_by_date_type_and_place(bucket):
    table = read_catalogue(bucket / "CATALOG.csv")

    def found(**conditions):
        return search(table, **conditions)["id"].tolist()

    assert found() == ["S3", "S1", "S2"]
    assert found(first_day=date(2019, 5, 12), last_day=date(2019, 5, 12)) == ["S1"]
    assert found(storm_type="tornado") == ["S2"]
    assert found(near=(29.95, -90.07), within_km=100) == ["S3"]  # New Orleans, 59 km away.
    assert found(near=(29.95, -90.07), within_km=50) == []


def test_the_command_searches_a_catalogue(cli, bucket):
    arguments = ("--catalogue", bucket / "CATALOG.csv", "--storm-type", "Hail", "--json")
    [event] = cli("sevir", *arguments).json
    assert (event["id"], event["time_utc"]) == ("S1", "2019-05-12T18:30:00Z")
