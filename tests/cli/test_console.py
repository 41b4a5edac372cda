from echocast.training.runs import create_run
from echocast.training.settings import RunSettings


def test_a_name_that_a_windows_pipe_cannot_spell_is_no_traceback(cli, monkeypatch):
    create_run(RunSettings("convlstm", "sample"), "Rain 雨")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")

    assert r"Rain \u96e8" in cli("runs").stdout


def test_a_required_option_that_is_absent_is_named(cli):
    assert "Missing option '--data'" in cli("compare", "--models", "flow", status=2).stderr
