from itertools import product

import pytest
import torch

from echocast.networks.blocks.attention import LocalAttention
from echocast.networks.blocks.codebook import Codebook
from echocast.networks.models.vae import InvertedResidual


def test_attention_equals_its_formula_pixel_by_pixel():
    torch.manual_seed(0)
    attention, maps = LocalAttention(8, window=5, heads=2), torch.randn(1, 8, 6, 9)
    queries, keys, values = attention.project(maps).view(3, 2, 4, 6, 9)
    offsets = attention.offsets.view(2, 4, 5, 5)

    expected = torch.empty(2, 4, 6, 9)
    for head, i, j in product(range(2), range(6), range(9)):
        near = [(a, b) for a, b in product(range(6), range(9)) if max(abs(a - i), abs(b - j)) <= 2]
        shifted = [keys[head, :, a, b] + offsets[head, :, a - i + 2, b - j + 2] for a, b in near]
        weights = (torch.stack(shifted) @ queries[head, :, i, j] / 2).softmax(0)
        expected[head, :, i, j] = weights @ torch.stack([values[head, :, a, b] for a, b in near])

    torch.testing.assert_close(attention.attend(maps), expected.view(1, 8, 6, 9))


def test_an_inverted_residual_projects_linearly_and_adds_its_input():
    block, maps = InvertedResidual(4, expansion=4), torch.rand(1, 4, 3, 3)
    block[-1].weight.data.zero_()
    block[-1].bias.data.fill_(-9)

    torch.testing.assert_close(block(maps), maps - 9)


@pytest.fixture
def codebook():
    codebook = Codebook(3, 1)
    codebook.codes.data = torch.tensor([[0.0], [1.0], [50.0]])
    return codebook


def test_quantisation_by_hand(codebook):
    latent = torch.tensor([0.2, 0.6]).view(1, 1, 1, 2).requires_grad_()

    quantised, loss, chosen = codebook(latent)

    assert quantised.flatten().tolist() == [0, 1]
    assert loss.item() == pytest.approx(1.25 * (0.2**2 + 0.4**2) / 2)
    assert codebook.perplexity(chosen).item() == pytest.approx(2)
    assert torch.autograd.grad(quantised.sum(), latent)[0].flatten().tolist() == [1, 1]
    loss.backward()
    assert latent.grad.flatten().tolist() == pytest.approx([0.25 * 0.2, 0.25 * -0.4])
    assert codebook.codes.grad.flatten().tolist() == pytest.approx([-0.2, 0.4, 0])


def test_only_unused_codes_are_reseeded_from_the_batch(codebook):
    codebook(torch.tensor([0.25, 0.75]).view(1, 1, 1, 2))

    codebook.reseed()

    *used, reseeded = codebook.codes.flatten().tolist()
    assert used == [0, 1] and reseeded in (0.25, 0.75)


def test_the_kl_term_is_that_of_torch_distributions(small, blobs):
    network, past = small("vae"), blobs[:, :4]
    mean, log_variance = network.encode(past)
    normal = torch.distributions.Normal

    expected = torch.distributions.kl_divergence(
        normal(mean, (log_variance / 2).exp()), normal(0, 1)
    )

    torch.testing.assert_close(network.rollout(past, 3).penalties["kl"] / 1e-4, expected.mean())


@pytest.mark.parametrize(
    ("switch", "part"),
    [
        ("inverted_residuals", InvertedResidual),
        ("attention", LocalAttention),
        ("quantise", Codebook),
    ],
)
def test_each_switch_removes_its_part_alone(small, switch, part):
    kinds = {type(module) for module in small("vae", **{switch: False}).modules()}

    assert {InvertedResidual, LocalAttention, Codebook} - kinds == {part}
