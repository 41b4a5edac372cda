"""Which processor to use, and in what precision."""

import torch

from echocast.errors import InputError

DEVICES = ("auto", "cpu", "cuda", "mps")


def pick_device(name: str = "auto") -> torch.device:
    """The named device; "auto" takes a GPU where there is one."""
    name = name.strip().lower()
    if name not in DEVICES:
        raise InputError(f"Unknown device {name!r}. Use one of: {', '.join(DEVICES)}.")
    if name == "cpu":
        return torch.device(name)
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name == "auto":
        return torch.device(next((kind for kind, found in present.items() if found), "cpu"))
    if not present[name]:
        raise InputError(f"This machine has no {name} device that torch can use. Use cpu or auto.")
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware does bfloat16 arithmetic itself. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def has_grid_sample_gradient(device: torch.device) -> bool:
    """Whether the device can differentiate `grid_sample`. Apple GPUs need torch 2.13 or later."""
    return device.type != "mps" or torch.__version__ >= "2.13"
