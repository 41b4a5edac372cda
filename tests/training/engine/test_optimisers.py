import pytest
import torch
from torch import nn

from echocast.networks.recipe import Recipe
from echocast.training.engine.optimisers import Muon, build_optimisers, orthogonalise

MUON = Recipe(optimiser="muon", lr=0.01, weight_decay=0.1)


@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
def test_orthogonalising_is_close_to_the_polar_factor(shape):
    matrices = torch.randn(3, *shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)

    result = orthogonalise(matrices).float()

    assert torch.linalg.matrix_norm(result - left @ right, ord=2).max() < 0.35


def test_a_convolution_moves_as_its_matrix_does_under_torchs_muon():
    torch.manual_seed(0)
    layer = nn.Conv2d(4, 8, 3).to(memory_format=torch.channels_last)
    matrix = nn.Parameter(layer.weight.detach().flatten(1).clone())
    start = matrix.detach().clone()
    ours = build_optimisers(layer, MUON)[1]
    theirs = torch.optim.Muon([matrix], 0.01, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")

    for _ in range(5):
        layer.weight.grad = torch.randn_like(layer.weight)
        matrix.grad = layer.weight.grad.flatten(1).clone()
        ours.step()
        theirs.step()

    assert (layer.weight.flatten(1) - matrix).norm() < 0.03 * (matrix - start).norm()


def test_biases_and_depthwise_filters_go_to_adam_and_do_not_decay():
    network = nn.Sequential(nn.Conv2d(4, 4, 1), nn.Conv2d(4, 4, 3, groups=4))

    adam, muon = build_optimisers(network, MUON)

    assert isinstance(muon, Muon) and muon.param_groups[0]["params"] == [network[0].weight]
    assert len(adam.param_groups[0]["params"]) == 3 and adam.param_groups[0]["weight_decay"] == 0
