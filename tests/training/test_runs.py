import json
import shlex
import shutil
import subprocess
import sys
import zipfile
from dataclasses import asdict, replace

import numpy as np
import pytest
from typer.testing import CliRunner

from echocast.cli import app
from echocast.data.options import ReadOptions
from echocast.errors import InputError
from echocast.forecasting.registry import split_models, weights_path
from echocast.networks.options import parse
from echocast.networks.recipe import Recipe
from echocast.networks.registry import NETWORKS, recipe
from echocast.quantity import DBZ
from echocast.studies.fine_tuning import fine_tune, fine_tune_settings
from echocast.training.export import export_run, import_run
from echocast.training.fit import fit
from echocast.training.runs import UNCHANGED_NOTE, create_run, find_run, list_runs
from echocast.training.settings import RunSettings

ODD_NAMES = ["../../up", "雨 été", "<b>x</b> [red]", "=SUM(A1)", "a/b\\c:d", "CON"]
TINY = "--option hidden=4 --recipe batch=2 --frames-out 2 --validation-windows 2"


@pytest.fixture
def echocast(monkeypatch):
    """Run a command in this process, where torch is loaded already."""
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return lambda line: CliRunner().invoke(app, shlex.split(line), catch_exceptions=False).stdout


@pytest.fixture
def trained(tiny_run):
    run = tiny_run()
    fit(run)
    return run


def test_odd_names_stay_text(home, trained, echocast):
    for name in ODD_NAMES:
        run = create_run(RunSettings("convlstm"), name)
        assert run.folder.parent == home / "runs" and find_run(name) == run
        run.job.delete()
        trained.rename(name)
        assert weights_path(name, DBZ) == trained.weights
        assert name in echocast("runs")
    assert [path.name for path in home.iterdir()] == ["runs"]


def test_runs_get_distinct_names_and_a_shared_name_is_not_guessed():
    first, second = (create_run(RunSettings("convlstm")) for _ in range(2))
    assert (first.name, second.name) == ("ConvLSTM on sample", "ConvLSTM on sample 2")

    second.rename(first.name)

    with pytest.raises(InputError, match=f"Several runs.*{first.id}"):
        find_run(first.name)


def test_a_deleted_run_stays_deleted_whatever_another_tab_does(trained):
    trained.job.delete()

    for action in (trained.start, trained.save, lambda: trained.rename("new")):
        with pytest.raises(InputError, match="deleted"):
            action()
    assert not trained.folder.exists() and list_runs() == []


def test_a_home_that_cannot_be_written_is_named(home, monkeypatch):
    (home / "file").touch()
    monkeypatch.setenv("ECHOCAST_HOME", str(home / "file"))

    assert list_runs() == []
    with pytest.raises(InputError, match=r"Cannot write .*runs"):
        create_run(RunSettings("convlstm"))


def test_a_newer_run_is_refused(trained):
    trained.write_json("run", trained.read_json("run") | {"format_version": 2})

    with pytest.raises(InputError, match="newer EchoCast"):
        find_run(trained.id)


@pytest.mark.parametrize("suffix", [".zip", ".safetensors"])
def test_an_exported_run_imports_with_its_weights(trained, tmp_path, suffix):
    export_run(trained, tmp_path / f"out{suffix}")

    copy = import_run(tmp_path / f"out{suffix}")

    assert copy.weights.read_bytes() == trained.weights.read_bytes() and copy.id != trained.id
    assert copy.status().state == "finished"
    if suffix == ".zip":
        assert copy.settings == trained.settings
        assert copy.history("validation") == trained.history("validation")


@pytest.mark.parametrize("member", ["weights.safetensors", "run.json", "log.jsonl", "the zip"])
def test_a_damaged_export_is_refused_by_name_and_adds_nothing(trained, tmp_path, member):
    path = tmp_path / "bad.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for name in ("weights.safetensors", "run.json", "log.jsonl"):
            archive.writestr(
                name, b"[1]\n" if name == member else (trained.folder / name).read_bytes()
            )
    if member == "the zip":
        path.write_bytes(path.read_bytes()[:-30])

    with pytest.raises(InputError, match=r"bad\.zip"):
        import_run(path)
    assert list_runs() == [trained]


def test_the_shown_command_makes_the_same_run(echocast, archive):
    settings = RunSettings(
        "vae",
        str(archive),
        reading=ReadOptions(zr=(300, 1.4)),
        leave_out=("b-", "c d"),
        options={"attention": "off"},
        recipe={"zoom": "0.8,1.2"},
        remedies={"advection": 0.25},
        loss="mae+mse",
        minutes=1.5,
        seed=3,
        augment=False,
        patience=0,
    )

    run_id = echocast(settings.command().removeprefix("echocast") + " --prepare")

    assert find_run(run_id.strip()).settings == settings


@pytest.mark.parametrize("rates", [(), (("encoder.", 1e-4),), (("a.", 0.5), ("b.", 0.25))])
def test_the_command_keeps_the_learning_rates_of_parts(echocast, rates):
    settings = RunSettings("vae", recipe={"part_lrs": rates})

    run_id = echocast(settings.command().removeprefix("echocast") + " --prepare")

    preset = Recipe(part_lrs=(("other.", 1.0),))
    assert find_run(run_id.strip()).settings.apply_to(preset).part_lrs == rates


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "Give --model"),
        ("--model flow", "no weights to train"),
        ("--model convlstm --steps 0", "--steps must be a whole number from 1 to 1,000,000,000"),
        ("--model convlstm --minutes nan", "--minutes"),
        ("--model convlstm --preset huge", "--preset"),
        ("--model convlstm --data nowhere", "nowhere"),
        ("--model convlstm --option depth=3", "depth"),
        ("--model convlstm --recipe batch=0", "batch must be a whole number from 1 to 4,096"),
        ("--model convlstm --recipe zoom=.5,9", "zoom must be .* each a number from 0.25 to 4"),
        ("--model convlstm --remedy advection=-1", "weight of advection must be"),
        ("--model convlstm --recipe lr", "NAME=VALUE"),
        ("--model convlstm --loss l3", "--loss"),
        ("--model convlstm --remedy magic", "magic"),
        ("--model convlstm --device tpu", "tpu"),
        ("--model convlstm --leave-out radklim", "no train events"),
        ("--model echonet --loss mse", "likelihood"),
        ("--resume ../nothing", "no run"),
    ],
)
def test_bad_options_are_named_and_leave_no_run(echocast, options, cause):
    with pytest.raises(InputError, match=cause):
        echocast(f"train {options}")
    assert list_runs() == []


def test_the_command_trains_and_resumes(cli, echocast):
    first = cli(*f"train --model convlstm --data moving-mnist --steps 2 {TINY} --json".split())
    assert "10,000 training" in first.stderr and first.json["steps"] == 2

    resumed = json.loads(echocast(f"train --resume {first.json['id']} --steps 5 --json"))

    assert resumed["facts"]["step"] == 5 and resumed["weights"] == first.json["weights"]
    with pytest.raises(InputError, match="cannot change its --seed"):
        echocast(f"train --resume {first.json['id']} --seed 4")


def test_listing_runs_loads_no_torch(trained):
    code = "from echocast.cli import app; app(['runs'], standalone_mode=False); import sys; "
    code += "import echocast.studies.fine_tuning; assert 'torch' not in sys.modules"

    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)

    assert result.returncode == 0 and trained.id in result.stdout, result.stderr


@pytest.mark.parametrize(("lr", "days", "kept"), [(0.03, 8, True), (0, 8, False), (0.03, 1, False)])
def test_fine_tuning_keeps_only_a_gain_that_enough_forecasts_show(trained, archive, lr, days, kept):
    for day in range(1, days):
        shutil.copy(archive / "validation/a-validation.echo", archive / f"validation/a-{day}.echo")
    settings = fine_tune_settings(str(archive), 5, trained.id, device="cpu")
    settings = replace(settings, steps=150, recipe={"lr": lr, "batch": 2}, validation_windows=2)
    run = create_run(settings, kind="fine-tune")

    skill = fine_tune(run)

    before, after = (next(iter(skill["scores"][name].values())) for name in ("before", "after"))
    assert after > before if kept else after == before
    assert (UNCHANGED_NOTE in skill["verdict"]) != kept
    assert f"{after:.3f}" in skill["verdict"] and "persistence" in skill["scores"]


@pytest.mark.parametrize("name", NETWORKS)
def test_every_presets_recipe_is_within_the_limits_that_a_resumed_run_checks(name):
    for preset in NETWORKS[name].presets:
        stored = json.loads(json.dumps(asdict(recipe(name, preset))))

        assert parse(Recipe, stored) == recipe(name, preset)


def test_settings_take_what_a_notebook_holds(archive):
    given = {"steps": np.int64(5), "recipe": {"batch": np.int32(2)}, "leave_out": "mrms"}
    run = create_run(RunSettings("ConvLSTM", archive, "Small", **given))

    assert find_run(run.id).settings == RunSettings(
        "convlstm", str(archive), steps=5, recipe={"batch": 2}, leave_out=("mrms",)
    )


@pytest.mark.parametrize("steps", [2.5, "5", float("nan")])
def test_steps_that_are_no_whole_number_are_refused(steps):
    with pytest.raises(InputError, match="--steps"):
        RunSettings("convlstm", steps=steps)


def test_a_run_cannot_take_a_name_that_means_a_built_in_model(tmp_path):
    with pytest.raises(InputError, match="built-in model"):
        create_run(RunSettings("convlstm", "sample"), "ConvLSTM")
    shutil.copy(weights_path("convlstm", DBZ), tmp_path / "convlstm.safetensors")

    run = import_run(tmp_path / "convlstm.safetensors")

    assert weights_path(run.name, DBZ) == run.weights
    with pytest.raises(InputError, match=r"\.zip or \.safetensors"):
        export_run(run, tmp_path / "radar.nc")


def test_a_name_with_commas_stays_whole_in_a_list_of_models(trained, echocast, tmp_path):
    trained.rename("Storms, flow (v2)")
    listed = "--models 'rover, Storms, flow (v2) ,,' --steps 2"

    ranking = json.loads(echocast(f"compare {listed} --data sample --cases 1 --json"))
    echocast(f"export sample {listed} --out {shlex.quote(str(tmp_path / 'all.zip'))}")

    assert "Storms, flow (v2)" in json.dumps(ranking)
    assert len(zipfile.ZipFile(tmp_path / "all.zip").namelist()) == 2
    assert split_models("Storms, flow (v2) b,flow") == ["Storms", "flow (v2) b", "flow"]
