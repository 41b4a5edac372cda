"""A training run is a folder: its settings, log, weights and job. Importing this loads no torch."""

import json
import secrets
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from echocast.data.sources import SOURCE_NAMES
from echocast.errors import InputError
from echocast.forecasting.card import ModelCard, read_card
from echocast.jobs.job import Status
from echocast.jobs.stored import StoredJob
from echocast.networks.registry import NETWORKS
from echocast.storage.paths import runs_folder
from echocast.training.settings import MAX_NAME_LENGTH, RunSettings, absolute_path, checked_name

Kind = Literal["training", "fine-tune", "imported"]
ROW_KEYS = ("step", "seconds", "done")
"""The keys of a row of the log that give its position in the run."""
UNCHANGED_NOTE = "Further training gave no better validation forecasts: the weights are unchanged."
WORKERS = {
    "training": "echocast.training.fit:work",
    "fine-tune": "echocast.studies.fine_tuning:work",
}


@dataclass(frozen=True)
class Run(StoredJob):
    """A training run. `--model` and `--resume` take its `id` or its name."""

    name: str
    settings: RunSettings
    created: str
    kind: Kind = "training"

    PATTERN = "runs/[!.]*"
    FILE = "run.json"

    @property
    def worker(self) -> str:
        return WORKERS[self.kind]

    @property
    def data(self) -> str:
        return "" if self.kind == "imported" else self.settings.data  # An export has no sample.

    @property
    def weights(self) -> Path:
        """The best weights so far; absent until the first validation."""
        return self.folder / "weights.safetensors"

    @property
    def starting_weights(self) -> Path:
        """The run's own copy of the weights that it started from, if it had any."""
        return self.folder / "start.safetensors"

    @property
    def checkpoint(self) -> Path:
        """All that resuming needs."""
        return self.folder / "checkpoint.pt"

    @property
    def log(self) -> Path:
        """One JSON object a line; see `history`."""
        return self.folder / "log.jsonl"

    @property
    def sample(self) -> Path:
        """The latest forecast of one validation window: arrays `last`, `truth` and `forecast`."""
        return self.folder / "sample.npz"

    def describe(self) -> str:
        return f"{self.name} ({self.id[-6:]})"

    def status(self) -> Status:
        return Status("finished", 1, 1) if self.kind == "imported" else super().status()

    def start(self) -> bool:
        self.check_resumable()
        return super().start()

    def check_resumable(self) -> None:
        """Refuse a run that has weights but no training state."""
        if self.kind == "imported":
            raise InputError(f"{self.name} was imported. Start a new run from it with --init.")

    def card(self) -> ModelCard | None:
        """The card of the best weights so far."""
        return read_card(self.weights) if self.weights.is_file() else None

    def history(self, kind: Literal["train", "validation"]) -> list[dict[str, float]]:
        """The log's rows of one kind: step, seconds, done (a share of the budget), loss, ..."""
        rows = []
        with suppress(FileNotFoundError):
            for line in self.log.read_bytes().split(b"\n")[:-1]:  # The last may be half written.
                with suppress(ValueError):
                    rows.append(json.loads(line))
        return [row for row in rows if row.pop("kind") == kind]

    def read_json(self, topic: str) -> dict[str, Any]:
        """What `write_json` stored; empty until then."""
        try:
            return json.loads((self.folder / f"{topic}.json").read_bytes())
        except FileNotFoundError:
            return {}

    def rename(self, name: str) -> "Run":
        """Change the name. The id stays."""
        return replace(Run.read(self.folder), name=checked_name(name)).save()


def create_run(settings: RunSettings, name: str = "", *, kind: Kind = "training") -> Run:
    """Make a run's folder. Nothing trains until `fit` or `Run.start`."""
    init = settings.init and absolute_path(settings.init, tuple(NETWORKS))
    settings = replace(settings, data=absolute_path(settings.data, SOURCE_NAMES), init=init)
    name = checked_name(name) if name.strip() else _fresh_name(settings, kind)
    now = datetime.now(UTC)
    folder = runs_folder() / f"{settings.model}-{now:%Y%m%d}-{secrets.token_hex(3)}"
    return Run(folder, name, settings, now.isoformat(), kind).create()


def list_runs() -> list[Run]:
    """The user's runs, newest first. One that cannot be read is refused when it is asked for."""
    return sorted(Run.scan()[0], key=lambda run: run.created, reverse=True)


def find_run(wanted: str) -> Run:
    """The run with this id, name or folder."""
    folders = {folder.name: folder for folder in runs_folder().glob("[!.]*")}
    if wanted in folders:
        return Run.read(folders[wanted])
    named = [run for run in list_runs() if run.name == wanted]
    if len(named) > 1:
        ids = ", ".join(run.id for run in named)
        raise InputError(f"Several runs are called {wanted!r}. Use one of: {ids}.")
    if named:
        return named[0]
    with suppress(OSError):
        if (Path(wanted) / "run.json").is_file():
            return Run.read(Path(wanted).absolute())
    raise InputError(f"There is no run {wanted!r}. `echocast runs` lists them.")


def _fresh_name(settings: RunSettings, kind: Kind) -> str:
    verb = "tuned on" if kind == "fine-tune" else "on"
    stem = f"{NETWORKS[settings.model].title} {verb} {Path(settings.data).name}"
    stem = checked_name(stem[: MAX_NAME_LENGTH - 6])
    taken = {run.name for run in list_runs()}
    numbered = (f"{stem} {number}" for number in range(2, len(taken) + 2))
    return next(name for name in (stem, *numbered) if name not in taken)
