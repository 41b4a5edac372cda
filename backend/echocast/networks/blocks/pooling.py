"""Adaptive average pooling that every device can run."""

import torch
from torch import Tensor


def adaptive_mean(maps: Tensor, rows: int, columns: int) -> Tensor:
    """`adaptive_avg_pool2d` of (..., y, x) finite maps, in float32.

    It is two matrix products, because Apple GPUs pool only to sizes that divide the input's.
    """
    down, across = _windows(maps, -2, rows), _windows(maps, -1, columns)
    with torch.autocast(maps.device.type, enabled=False):
        return down @ maps.float() @ across.T


def _windows(maps: Tensor, axis: int, count: int) -> Tensor:
    """(count, size) weights: each row averages the pixels along `axis` that its window touches."""
    size = maps.shape[axis]
    pixels = torch.arange(size, device=maps.device)
    windows = torch.arange(count, device=maps.device)[:, None]
    touched = ((pixels + 1) * count > windows * size) & (pixels * count < (windows + 1) * size)
    return touched / touched.sum(dim=1, keepdim=True)
