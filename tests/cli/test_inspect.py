import numpy as np


def test_json_describes_the_first_frame_of_a_real_folder(cli, shared_data):
    found = cli("inspect", shared_data / "knmi/20210202", "--json").json

    assert (found["frames"], found["shape"], found["unit"]) == (36, [765, 700], "dBZ")
    assert found["times"][:2] == ["2021-02-02T20:05:00Z", "2021-02-02T20:10:00Z"]
    assert (found["missing"], found["max"]) == (104443, 39.5)
    assert np.allclose(found["max_lon_lat"], [5.27227, 52.92278], atol=0.002)


def test_a_bare_array_is_asked_about_in_one_line_and_then_described(cli, tmp_path):
    path = tmp_path / "rain.npy"
    np.save(path, np.array([[0, 30], [-1, 5]], np.int16))

    refusal = cli("inspect", path, status=2)
    answers = ["--unit", "mm", "--scale", "0.1", "--missing", "-1", "--period-minutes", "10"]
    text = cli("inspect", path, *answers, "--first-row", "south").stdout

    assert refusal.stdout == "" and refusal.stderr.count("\n") == 1
    assert all(word in refusal.stderr for word in ("rain.npy", "--unit", "--scale", "--first-row"))
    assert "75.0% measured" in text and "18 mm/h" in text


def test_a_wholly_missing_frame_has_no_maximum(cli, tmp_path):
    np.save(tmp_path / "a.npy", np.full((2, 3), np.nan))

    found = cli("inspect", tmp_path, "--unit", "dBZ", "--first-row", "north", "--json").json

    assert (found["missing"], found["max"], found["max_lon_lat"]) == (6, None, None)
