"""A training step and a forecast of each network, against the same network run the plain way.

Ours is the step that `echocast train` takes: decoding, forward, loss, backward, clipping and the
optimiser, in bfloat16 where the hardware has it and, on CUDA, replayed from one graph. The
baseline (see peers/) is eager float32 with torch's default optimiser. Both get the
same Moving MNIST batch, 10 -> 10 frames of 64 x 64, at the preset's batch size. Times are the
best of several after warming up. Memory is the most that tensors take during a step, beyond the
weights. A forecast is one sequence, in float32 on both sides.

    python -m benchmarks.training --networks convlstm,trajgru --presets paper --device cuda
    python -m benchmarks.training --networks convlstm --parity 300

`--parity` trains both ways from three seeds and gives the validation losses.
"""

import argparse
import gc
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import chdir
from dataclasses import replace
from functools import cache
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor

from benchmarks.harness import Row, best_of, command
from benchmarks.peers.plain_networks import plain
from echocast.data.sources import open_source
from echocast.forecasting.devices import pick_device
from echocast.networks.base import Network
from echocast.networks.recipe import Recipe
from echocast.networks.registry import NETWORKS, build_network, network_config, recipe
from echocast.training.data.batches import Augmentation, decode
from echocast.training.data.events import Encoding, EventStore
from echocast.training.data.windows import Windows, WindowShape
from echocast.training.engine.graphs import WARM_UP_CALLS
from echocast.training.engine.optimisers import build_optimisers
from echocast.training.engine.step import Stepper, reseed
from echocast.training.losses.objective import Objective
from echocast.training.losses.pixel import mse
from echocast.training.runs import list_runs

FRAMES, SIZE = 10, (64, 64)
NOT_RECURRENT = ("echonet", "simvp", "vae")
Step = Callable[[Tensor, int, float], None]


def run(
    networks: Iterable[str] | None = None,
    presets: Iterable[str] | None = None,
    device: str = "auto",
) -> Iterator[Row]:
    """By default both presets on a GPU; on a CPU the small ones, and ConvLSTM's paper one."""
    where = pick_device(device)
    if networks is None:
        yield from _pipeline()
    for name in networks or NETWORKS:
        both = name != "echonet" and (where.type == "cuda" or name == "convlstm")
        for preset in presets or ("small", "paper")[: 1 + both]:
            yield from _measure(name, preset, where)


def parity(name: str, preset: str, steps: int, device: str = "auto") -> Iterator[Row]:
    """The validation MSE after the same training, our way and the plain way."""
    where, errors, seconds = pick_device(device), ([], []), [0.0, 0.0]
    held_out = decode(torch.from_numpy(_windows("validation").batch(128, [0]))).to(where)
    for seed in range(3):
        for way, make in enumerate((_our_step, _plain_step)):
            network, how = _network(name, preset, where, seed)
            network = plain(network) if way else network
            step, start = make(network, how), time.perf_counter()
            for number in range(steps):
                reseed(where, (seed, number))
                batch = torch.from_numpy(_windows("train").batch(how.batch, (seed, number)))
                step(batch, number, number / steps)
            with torch.no_grad():
                forecast = network.eval()(held_out[:, :FRAMES], FRAMES)
            errors[way].append(float(mse(forecast, held_out[:, FRAMES:])))
            seconds[way] += (time.perf_counter() - start) / 3
    ours, theirs = (f"{np.mean(each):.5f} ± {np.std(each, ddof=1):.5f}" for each in errors)
    note = f"validation MSE {ours}; plain {theirs} (mean ± s.d. of 3 seeds)"
    feature = f"{name} {preset}: training"
    yield Row(
        feature, "Python", f"{steps} steps", seconds[0], None, "plain", seconds[1], None, note
    )


def _pipeline() -> Iterator[Row]:
    """What surrounds the step: cutting windows, and the command from start to finish."""
    with TemporaryDirectory() as home, patch.dict(os.environ, ECHOCAST_HOME=home):
        source = open_source("sample")
        store, shape = EventStore(source, Encoding()), WindowShape(4, 24, (96, 96), partial=True)
        windows = Windows(store, source.ids("train"), shape, balanced=True)
        seconds = best_of(lambda: [windows.batch(32, [step]) for step in range(32)])
        note = f"{1024 / seconds:,.0f} windows a second on one core"
        yield Row("cut training windows", "Python", "1,024 x 28 x 96 x 96", seconds, note=note)
        for steps in (5, 50):
            taken = command("train", "--model", "convlstm", "--steps", steps)
            yield Row("train convlstm small", "command", f"{steps} steps on the sample", *taken)
        run_id, exported = list_runs()[0].id, Path(home, "run.zip")
        others = {
            "runs": ("2 runs", []),
            "runs export": ("1 run", [run_id, "--out", exported]),
            "runs import": ("1 run", [exported]),
            "fine-tune": ("3 seconds on the sample", ["sample", "--minutes=0.05"]),
            "study vae": ("6 models, 5 steps", ["--steps=5", "--cases=2"]),
            "weights": ("1 file, 5 steps", ["--data=sample", "--only=vae.radar", "--steps=5"]),
        }
        with chdir(home):
            for name, (size, arguments) in others.items():
                yield Row(name, "command", size, *command(*name.split(), *arguments))


def _measure(name: str, preset: str, device: torch.device) -> Iterator[Row]:
    network, how = _network(name, preset, device)
    baseline = plain(network)
    if device.type == "cpu" and preset == "paper":
        how = replace(how, batch=4)
    codes = torch.from_numpy(_windows("train").batch(how.batch, [0]))
    stepper = _our_step(network, how)
    seconds, megabytes = _time_and_weigh(lambda: stepper(codes, 0, 0.5), device)
    note = "bfloat16" if stepper.bfloat16 else "float32"
    note += ", CUDA graph" if stepper.captured else ""
    stepper.release_graph()
    plain_step = _plain_step(baseline, how)
    peer_seconds, peer_megabytes = _time_and_weigh(lambda: plain_step(codes, 0, 0.5), device)
    target = None if name in NOT_RECURRENT else 3.0 if device.type == "cuda" else 2.0
    yield Row(
        f"{name} {preset}: training step",
        "Python",
        f"{how.batch} x 20 x 64 x 64 on {device.type}",
        seconds,
        megabytes,
        "plain",
        peer_seconds,
        target,
        f"{note}; plain takes {peer_megabytes:.0f} MB",
    )
    past = decode(codes[:1, :FRAMES]).to(device)
    with torch.inference_mode():
        ours, theirs = (
            best_of(lambda one=one: one.eval()(past, FRAMES).cpu()) for one in (network, baseline)
        )
    size = f"20 x 64 x 64 on {device.type}"
    yield Row(f"{name} {preset}: forecast", "Python", size, ours, None, "plain", theirs)


def _network(name: str, preset: str, device: torch.device, seed: int = 0) -> tuple[Network, Recipe]:
    torch.manual_seed(seed)
    network = build_network(name, network_config(name, preset, {}, FRAMES, FRAMES, SIZE))
    how = replace(recipe(name, preset), frames_in=FRAMES, average=0, growing=False)
    return network.to(device), how


def _our_step(network: Network, how: Recipe) -> Stepper:
    return Stepper(Objective(network, how), Augmentation(SIZE))


def _plain_step(network: Network, how: Recipe) -> Step:
    objective, device = Objective(network, how), next(network.parameters()).device
    if how.optimiser == "muon":  # torch has none for convolutions.
        optimisers = build_optimisers(network, how)
    elif how.optimiser == "rmsprop":
        optimisers = [torch.optim.RMSprop(network.parameters(), how.lr, alpha=how.betas[1])]
    else:
        kind = torch.optim.AdamW if how.optimiser == "adamw" else torch.optim.Adam
        optimisers = [kind(network.parameters(), how.lr, how.betas, weight_decay=how.weight_decay)]

    def step(codes: Tensor, number: int, done: float) -> None:
        frames = decode(codes.to(device))
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = how.lr * how.lr_factor(done)
        network.zero_grad()
        objective(frames[:, :FRAMES], frames[:, FRAMES:], how.teacher_chance(done))[0].backward()
        if how.clip:
            torch.nn.utils.clip_grad_norm_(network.parameters(), how.clip)
        for optimiser in optimisers:
            optimiser.step()

    return step


def _time_and_weigh(step: Callable[[], None], device: torch.device) -> tuple[float, float]:
    """Seconds a step, and peak megabytes of gradients, optimiser state and activations."""
    gc.collect()
    if device.type != "cuda":
        os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # Silences the profiler.
        with torch.profiler.profile(profile_memory=True) as profile:
            step()
        events = [e for e in profile.profiler.kineto_results.events() if e.name() == "[memory]"]
        changes = (event.nbytes() for event in sorted(events, key=lambda event: event.start_ns()))
        return best_of(step), max(accumulate(changes)) / 1e6

    def steps(count: int = WARM_UP_CALLS + 1) -> None:
        for _ in range(count):
            step()
        torch.cuda.synchronize()

    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    steps()
    peak = torch.cuda.max_memory_allocated() - before
    return best_of(lambda: steps(3), 2, warm_up=False) / 3, peak / 1e6


@cache
def _windows(split: str) -> Windows:
    source = open_source("moving-mnist")
    shape = WindowShape(FRAMES, FRAMES, SIZE)
    return Windows(EventStore(source, Encoding()), source.ids(split), shape, balanced=False)


def main() -> None:
    """Print the rows for the chosen networks."""
    parser = argparse.ArgumentParser(description="Time training steps and forecasts.")
    parser.add_argument("--networks", type=lambda text: text.split(","), default=list(NETWORKS))
    parser.add_argument("--presets", type=lambda text: text.split(","))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--parity", type=int, metavar="STEPS")
    given = parser.parse_args()
    rows = run(given.networks, given.presets, given.device)
    if given.parity:
        pairs = [(name, preset) for name in given.networks for preset in given.presets or ["small"]]
        rows = (row for pair in pairs for row in parity(*pair, given.parity, given.device))
    for row in rows:
        memory = f"{row.peak_mb:.0f} MB" if row.peak_mb else ""
        print(
            f"{row.feature:42}{1000 * row.seconds:9.1f} ms  plain {1000 * row.peer_seconds:9.1f} ms"
            f"{row.peer_seconds / row.seconds:6.1f}x {memory:>9}  {row.note}",
            flush=True,
        )


if __name__ == "__main__":
    main()
