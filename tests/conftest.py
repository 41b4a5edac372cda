import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

if "PYTEST_XDIST_WORKER" in os.environ:  # The workers already fill the cores.
    os.environ.setdefault("OMP_NUM_THREADS", "1")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the real radar archive in ../shared/data")
    return SHARED_DATA


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Every test gets an empty EchoCast home, so none touches the user's runs."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("ECHOCAST_HOME", str(folder))
    monkeypatch.delenv("ECHOCAST_DATA", raising=False)
    return folder


@pytest.fixture
def cli():
    """Run `echocast ARGS` as a user would; with --json, `.json` holds the parsed output."""

    def run(*arguments, status=0):
        command = [sys.executable, "-m", "echocast", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600)
        assert result.returncode == status, result.stderr
        if status == 0 and "--json" in arguments:
            result.json = json.loads(result.stdout)
        return result

    return run


@pytest.fixture(scope="session")
def csi_of():
    """The CSI of two arrays, counted without EchoCast. NaN observations are left out."""

    def count(forecast, observed, threshold):
        warned, happened = (forecast >= threshold) & (observed == observed), observed >= threshold
        return (warned & happened).sum() / (warned | happened).sum()

    return count


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")
