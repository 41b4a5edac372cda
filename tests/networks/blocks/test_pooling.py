import pytest
import torch
from torch.nn import functional

from echocast.networks.blocks.pooling import adaptive_mean
from echocast.networks.models import fc_lstm


@pytest.mark.parametrize("shape", [(64, 64), (101, 101), (190, 228), (7, 131), (1, 1)])
def test_the_mean_is_that_of_torch_whether_or_not_the_sizes_divide(shape):
    maps = torch.rand(2, 3, *shape, generator=torch.Generator().manual_seed(0))

    with torch.autocast("cpu", torch.bfloat16):
        pooled = adaptive_mean(maps, 16, 12)

    torch.testing.assert_close(pooled, functional.adaptive_avg_pool2d(maps, (16, 12)))


def test_fc_lstm_runs_no_adaptive_pooling():
    network = fc_lstm.FCLSTM(fc_lstm.Config(hidden=(8,), side=4))

    with torch.profiler.profile() as profile:
        network(torch.rand(1, 2, 1, 9, 10), 1)

    operations = {event.name for event in profile.events()}
    assert "aten::upsample_bilinear2d" in operations
    assert [name for name in operations if "adaptive" in name] == []
