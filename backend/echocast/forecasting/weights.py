"""Networks to and from safetensors files, which hold no code."""

from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save

from echocast.errors import InputError
from echocast.forecasting.card import METADATA_KEY, ModelCard, read_card
from echocast.networks.base import Network
from echocast.networks.registry import build_network, meta_network
from echocast.storage import write_bytes


def save_weights(path: str | Path, network: Network, card: ModelCard, half: bool = False) -> None:
    """Write the file whole or not at all. `half` halves it, by storing float16 where that fits."""
    tensors = {}
    for name, tensor in network.state_dict().items():
        narrow = half and tensor.is_floating_point() and bool(tensor.half().isfinite().all())
        dtype = torch.float16 if narrow else tensor.dtype
        tensors[name] = tensor.to("cpu", dtype, copy=True).contiguous()
    write_bytes(path, save(tensors, {METADATA_KEY: card.to_json()}))


def load_weights(path: str | Path) -> tuple[Network, ModelCard]:
    """The network, in float32 on the CPU and ready to forecast, and its card.

    No memory is given to the network until the file is known to hold exactly its tensors.
    """
    card = read_card(path)
    try:
        wanted = meta_network(card.architecture, card.config).state_dict()
    except InputError as error:
        raise InputError(f"{path} has an unusable model card: {error}") from error
    with safe_open(path, framework="pt") as file:
        held = {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118
        if held != {name: list(tensor.shape) for name, tensor in wanted.items()}:
            raise InputError(
                f"{path} does not hold the tensors of the {card.architecture} that its card names."
            )
        if any(file.get_slice(name).get_dtype() not in _DTYPES for name in held):
            raise InputError(f"{path} holds a kind of number that EchoCast does not write.")
        tensors = {name: file.get_tensor(name) for name in held}
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise InputError(f"{path} holds weights that are NaN or infinite.")
    with torch.random.fork_rng(devices=[]):  # Loading must not move a seeded run's random state.
        network = build_network(card.architecture, card.config)
    network.load_state_dict(tensors)
    return network.eval(), card


_DTYPES = ("F16", "BF16", "F32", "F64", "I64", "BOOL")
