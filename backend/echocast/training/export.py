"""A run as one zip file: its weights, settings, seed and log. Nothing in it is ever executed."""

import json
import math
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from echocast.data.files.unpacking import ZIP_FAULTS
from echocast.errors import InputError
from echocast.forecasting.card import read_card
from echocast.forecasting.registry import is_built_in
from echocast.storage import write_bytes, writing
from echocast.training.runs import ROW_KEYS, Run, create_run
from echocast.training.settings import MAX_NAME_LENGTH, RunSettings

MEMBERS = {"weights.safetensors": 2**31, "run.json": 2**20, "log.jsonl": 2**26}
"""The files of an export, each with the most bytes that are accepted."""
KINDS: tuple[Literal["train", "validation"], ...] = ("train", "validation")


def export_run(run: Run, path: Path) -> None:
    """Write a zip or, if `path` ends in .safetensors, the weights alone."""
    if path.suffix.lower() not in (".zip", ".safetensors"):
        raise InputError(f"Cannot export a run as {path.name}. End it in .zip or .safetensors.")
    if not run.weights.is_file():
        raise InputError(f"{run.name} has no weights yet.")
    with writing(path) as partial:
        if path.suffix.lower() == ".safetensors":
            shutil.copyfile(run.weights, partial)
            return
        with zipfile.ZipFile(partial, "w") as archive:
            for name in MEMBERS:
                if (run.folder / name).is_file():
                    archive.writestr(name, (run.folder / name).read_bytes())


def import_run(path: Path, name: str = "") -> Run:
    """Add an exported run, or a lone weights file, to the user's runs."""
    if not zipfile.is_zipfile(path):
        card = read_card(path)
        settings = RunSettings(card.architecture, card.data or "unknown data", seed=card.seed)
        return _add_run(path, settings, name or _allowed_name(path.stem[:MAX_NAME_LENGTH]), [])
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        try:
            _unpack(path, folder)
            packed = Run.read(folder)
            rows = [
                _numbers(row) | {"kind": kind} for kind in KINDS for row in packed.history(kind)
            ]
            name = name or _allowed_name(packed.name)
            return _add_run(packed.weights, packed.settings, name, rows)
        except InputError as error:
            raise InputError(str(error).replace(temporary, str(path))) from error
        except (*ZIP_FAULTS, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not a whole exported EchoCast run ({error}).") from error


def _allowed_name(name: str) -> str:
    return f"{name} (imported)" if is_built_in(name) else name


def _unpack(path: Path, folder: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        for name in MEMBERS.keys() & archive.namelist():
            if archive.getinfo(name).file_size > MEMBERS[name]:
                raise InputError(f"{name} in {path} is over its limit of {MEMBERS[name]:,} bytes.")
            write_bytes(folder / name, archive.read(name))
        archive.getinfo("run.json")


def _numbers(row: dict[str, Any]) -> dict[str, float]:
    numbers = {name: float(row[name]) for name in (*ROW_KEYS, "loss", *row)}
    if not all(map(math.isfinite, numbers.values())):
        raise ValueError("its log holds NaN")
    return numbers


def _add_run(weights: Path, settings: RunSettings, name: str, rows: list[dict[str, Any]]) -> Run:
    from echocast.forecasting.weights import load_weights

    _, card = load_weights(weights)
    if card.architecture != settings.model:
        settings = replace(settings, model=card.architecture)
    run = create_run(settings, name, kind="imported")
    try:
        write_bytes(run.log, "".join(json.dumps(row) + "\n" for row in rows).encode())
        with writing(run.weights) as partial:
            shutil.copyfile(weights, partial)
    except InputError:
        run.job.delete()
        raise
    return run
