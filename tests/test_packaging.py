import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder


def test_the_wheel_forecasts_and_holds_the_app_outside_the_checkout(tmp_path):
    (wheel,) = WheelBuilder(str(Path(__file__).parents[1])).build(
        directory=str(tmp_path), versions=["standard"]
    )
    site = tmp_path / "site"
    zipfile.ZipFile(wheel).extractall(site)

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    root = Path(python("-c", "from echocast.storage.paths import app_root; print(app_root())"))
    assert root.is_relative_to(site)
    for part in ("app.py", "pages/forecast.py", ".streamlit/config.toml"):
        assert (root / part).is_file()
    assert "12 steps of echonet" in python("-m", "echocast", "forecast", "sample", "--out", "f.nc")


def test_streamlit_accepts_every_option_of_the_shipped_settings():
    command = [sys.executable, "-c", "import streamlit; streamlit.get_option('theme.baseRadius')"]

    result = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)

    assert result.returncode == 0 and "not a valid config option" not in result.stderr
