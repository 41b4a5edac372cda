import runpy
from pathlib import Path

import pytest
import torch

from echocast.quantum.cnn.filters import Filters, encode
from echocast.quantum.cnn.fitting import build
from echocast.quantum.cnn.layouts import LAYOUTS
from echocast.quantum.settings import Settings
from echocast.quantum.statevector import probabilities, z_values

X = torch.tensor([[[0.1, 0.2, 0.3, 0.4, 0.5]]], dtype=torch.float64)
W = torch.cat([X, X + 0.1, X + 0.2], dim=1)
THETA = 0.1 * torch.arange(1, 64, dtype=torch.float64)


def read(name, windows, angles, **options):
    return Filters(LAYOUTS[name], dtype=torch.float64, **options)(angles, encode(windows).T)


def close_to(*values):
    return pytest.approx(values, abs=1e-6)


def test_worked_encodings():
    day, window = (z_values(probabilities(encode(x).T))[:, 0].tolist() for x in (X, W))
    assert day == close_to(0.904508, 0.654508, 0.345492, 0.095492, 0)
    assert window == close_to(-0.731573, -0.494941, 0.483279, 0.904508, 0.686354)


@pytest.mark.parametrize(
    ("name", "windows", "angles", "expected"),
    [
        ("multi", X, 0 * THETA[:21], (0.904508, 0.592008, 0.345492, 0.032992, 0)),
        ("multi", X, THETA[:21], (-0.517047, -0.574793, 0.894717, -0.716889, 0.048655)),
        ("multi", W, THETA[:21], (0.192437, -0.307191, -0.413701, -0.229020, -0.528790)),
        ("single", W, THETA, (0.192437, -0.218520, -0.353239, 0.196405, -0.098686)),
    ],
)
def test_worked_circuits(name, windows, angles, expected):
    assert read(name, windows, angles)[:, 0].tolist() == close_to(*expected)


@pytest.mark.parametrize("shift", [False, True])
def test_worked_derivative(shift):
    slopes = torch.autograd.functional.jacobian(
        lambda angles: read("multi", W, angles, parameter_shift=shift)[:, 0], THETA[:21]
    )
    assert slopes[:, 0].tolist() == close_to(0.660276, 0.154301, 0.312930, -0.269853, -0.336536)
    assert slopes[:, 20].abs().max() < 1e-12


@pytest.mark.parametrize("name", LAYOUTS)
def test_random_circuits_and_both_gradients_agree_with_pennylane(name):
    pytest.importorskip("pennylane")
    peers = runpy.run_path(Path(__file__).parents[3] / "benchmarks" / "peers" / "quantum.py")
    torch.manual_seed(0)
    windows, weights = torch.rand(4, 3, 5).double(), torch.randn(2, 5, 4).double()
    angles = (6 * torch.rand(2, LAYOUTS[name].parameters)).double().requires_grad_()
    circuit, rounds = peers["pennylane_filter"], peers[name.upper()]
    theirs = torch.stack([torch.stack(circuit(windows, row, rounds)) for row in angles])
    (slope,) = torch.autograd.grad(theirs, angles, weights)

    for shift in (False, True):
        ours = read(name, windows, angles, parameter_shift=shift)
        torch.testing.assert_close(ours, theirs)
        torch.testing.assert_close(torch.autograd.grad(ours, angles, weights)[0], slope)


def test_shots_scatter_as_a_binomial_does():
    exact = read("multi", W, THETA[:21])[:, 0]
    noisy = read("multi", W.expand(4000, -1, -1), THETA[:21], shots=100)
    torch.testing.assert_close(noisy.mean(1), exact, atol=0.006, rtol=0)
    torch.testing.assert_close(noisy.var(1), (1 - exact**2) / 100, atol=0, rtol=0.1)


@pytest.mark.parametrize(("model", "count"), [("qcnn", 200), ("qcnn_single", 65)])
def test_parameter_counts(model, count):
    network = build(model, Settings(), 5, [torch.Generator()])
    assert sum(parameter.numel() for parameter in network.parameters()) == count
