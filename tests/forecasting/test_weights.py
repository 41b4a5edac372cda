import json
import re

import pytest
import torch
from safetensors.torch import save_file

from echocast.errors import InputError
from echocast.forecasting.card import ModelCard, read_card
from echocast.forecasting.devices import pick_device
from echocast.forecasting.weights import load_weights, save_weights
from echocast.networks.registry import build_network, network_config

CONFIG = network_config("convlstm", options={"hidden": 4})
CARD = ModelCard("convlstm", CONFIG, pixel_km=2.0, notes=("深圳",), scores={"csi": 0.5})


@pytest.fixture
def network():
    return build_network("convlstm", CONFIG)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "Gewitter über 深圳.safetensors"


def refusal(path, reason):
    return pytest.raises(InputError, match=f"{re.escape(path.name)}.*{reason}")


def write(path, network, card):
    tensors = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    save_file(tensors, path, card and {"echocast": card})


def test_half_precision_reloads_closely_with_its_card(network, path):
    save_weights(path, network, CARD)
    full_size = path.stat().st_size
    save_weights(path, network, CARD, half=True)

    loaded, card = load_weights(path)

    assert card == read_card(path) == CARD
    assert path.stat().st_size < 0.6 * full_size
    past = torch.rand(1, 3, 1, 8, 8)
    torch.testing.assert_close(loaded(past, 2), network(past, 2), atol=1e-3, rtol=0)


def test_a_file_cut_anywhere_is_refused_by_name(network, path):
    save_weights(path, network, CARD)
    whole = path.read_bytes()

    for kept in (0, 4, 100, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:kept])
        with refusal(path, "cut short"):
            read_card(path)


def test_a_pickled_checkpoint_is_refused_by_name(network, path):
    torch.save(network.state_dict(), path)

    with refusal(path, "never opened"):
        load_weights(path)


def test_another_programs_weights_are_refused_by_name(network, path):
    write(path, network, None)

    with refusal(path, "no EchoCast model card"):
        load_weights(path)


@pytest.mark.parametrize("text", ["{", "[]", "{}", '{"format_version": 1}', "[" * 9999], ids=len)
def test_a_garbled_card_is_refused_by_name(network, path, text):
    write(path, network, text)

    with refusal(path, "unusable model card"):
        load_weights(path)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"format_version": 2, "new_field": 1}, "needs a newer EchoCast"),
        ({"architecture": "os.system"}, "Unknown network"),
        ({"quantity": "K"}, "Unknown unit"),
        ({"pixel_km": 0}, "pixel_km must lie"),
        ({"frames_in": 10**9}, "<= 256.*frames_in"),
        ({"config": "big"}, "got `str`.*config"),
        ({"config": {"depth": 2}}, "no option 'depth'"),
        ({"config": {"hidden": [10**9]}}, "hidden must be"),
        ({"config": {"hidden": [4096] * 12}}, "the limit is"),
        ({"config": {"hidden": [1024]}}, "does not hold the tensors"),
        ({"architecture": "predrnn", "config": {}}, "does not hold the tensors"),
    ],
)
def test_a_card_that_cannot_be_right_is_refused_by_name(network, path, change, reason):
    write(path, network, json.dumps(json.loads(CARD.to_json()) | change))

    with refusal(path, reason):
        load_weights(path)


def test_nan_weights_are_refused_by_name(network, path):
    next(network.parameters()).data[0] = torch.nan
    save_weights(path, network, CARD)

    with refusal(path, "NaN"):
        load_weights(path)


def test_a_device_that_is_not_there_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)

    assert pick_device(" CPU").type == "cpu"
    with pytest.raises(InputError, match="no cuda device"):
        pick_device("cuda")
    with pytest.raises(InputError, match="Unknown device 'tpu'"):
        pick_device("tpu")
