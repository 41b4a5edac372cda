"""The details that reimplementations of the recurrent networks often get wrong."""

import math

import pytest
import torch
from torch.nn import functional

from echocast.networks.base import Teacher
from echocast.networks.blocks.cells import ConvLSTMLayer, Gates, gru
from echocast.networks.blocks.layers import Patches, warp
from echocast.networks.models import adaptive_convlstm, phydnet
from echocast.networks.models.convgru import ConvGRULayer
from echocast.networks.models.predrnn import SpatiotemporalCell
from echocast.networks.models.predrnn_pp import CausalCell
from echocast.networks.models.trajgru import TrajGRULayer
from echocast.networks.registry import meta_network, network_config


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


def pixel(*channels):
    return torch.tensor(channels, dtype=torch.float32).view(1, -1, 1, 1)


def filled(module, value):
    for parameter in module.parameters():
        torch.nn.init.constant_(parameter, value)
    return module


def calls(module):
    """The (arguments, result) of each call from now on."""
    seen = []
    module.register_forward_hook(lambda _, arguments, result: seen.append((arguments, result)))
    return seen


def test_patches_are_pixel_unshuffle_laid_out_channels_last():
    frames = torch.rand(2, 1, 8, 12)

    assert Patches(4)(frames).equal(functional.pixel_unshuffle(frames, 4))
    assert Patches(4)(frames).is_contiguous(memory_format=torch.channels_last)


def test_peepholes_are_learned_and_the_output_gate_reads_the_new_memory():
    gates = Gates(1, peepholes=True)
    gates.load_state_dict({"peepholes": torch.tensor([[0.5], [-1.0], [3.0]])})

    output, memory = gates(pixel(0.1, 0.2, 0.3, 0.4), pixel(2))

    expected = sigmoid(0.2 - 2) * 2 + sigmoid(0.1 + 1) * math.tanh(0.3)
    assert memory.item() == pytest.approx(expected)
    assert output.item() == pytest.approx(sigmoid(0.4 + 3 * expected) * math.tanh(expected))
    assert [name for name, _ in gates.named_parameters()] == ["peepholes"]


def test_a_layer_with_one_pixel_is_the_lstm_of_torch():
    ours, theirs = ConvLSTMLayer(3, 5, 1, 1), torch.nn.LSTM(3, 5)
    theirs.weight_ih_l0.data = ours.from_input[0].weight.flatten(1)
    theirs.weight_hh_l0.data = ours.from_state.weight.flatten(1)
    theirs.bias_ih_l0.data, theirs.bias_hh_l0.data = ours.from_state.bias, torch.zeros(20)
    inputs = torch.randn(6, 2, 3)

    outputs, _ = ours(inputs[..., None, None].unbind())

    torch.testing.assert_close(torch.stack(outputs).flatten(2), theirs(inputs)[0])


def test_the_forecaster_has_its_own_weights_no_input_and_both_memories(small, blobs):
    network = small("convlstm")
    encoded = [calls(layer) for layer in network.encoder]
    forecast = [calls(layer) for layer in network.forecaster]

    network(blobs, 2)

    assert forecast[0][0][0][0] is None
    for [(_, (_, last))], [((_, first, _), _)] in zip(encoded, forecast, strict=True):
        assert len(first) == 2 and first[0].equal(last[0]) and first[1].equal(last[1])
    assert not {*network.encoder.parameters()} & {*network.forecaster.parameters()}


def test_the_gru_activation_is_a_leaky_relu():
    (output,) = gru(pixel(1), from_state=pixel(0, 0, -20), from_input=pixel(0, 0, 0))

    assert output.item() == pytest.approx(0.5 * 1 + 0.5 * 0.2 * (0.5 * -20))


def test_the_gru_resets_after_the_state_convolution():
    layer = filled(ConvGRULayer(0, 1, kernel=1), 0)
    layer.from_state.bias.data[2] = 8  # A reset before the convolution would not halve its bias.

    assert layer.step((pixel(0),))[0].item() == pytest.approx(0.5 * 0.5 * 8)


@pytest.mark.parametrize("shape", [(5, 9), (1, 1)])
def test_zero_flow_is_the_identity(shape):
    maps = torch.rand(2, 3, *shape)

    torch.testing.assert_close(warp(maps, torch.zeros(2, 2, *shape)), maps)


def test_warp_takes_east_then_south_and_finds_zero_outside():
    maps = torch.rand(1, 1, 5, 9)

    warped = warp(maps, pixel(2, 0.5).expand(1, 2, 5, 9))

    padded = functional.pad(maps, (0, 2, 0, 1))[..., 2:]
    torch.testing.assert_close(warped, (padded[..., 1:, :] + padded[..., :-1, :]) / 2)


def test_warp_keeps_its_place_on_a_wide_grid_in_bfloat16():
    maps = torch.rand(1, 1, 1, 700).bfloat16()

    with torch.autocast("cpu", torch.bfloat16):
        warped = warp(maps, torch.zeros(1, 2, 1, 700).bfloat16())

    torch.testing.assert_close(warped, maps.float(), atol=1e-3, rtol=0)


def test_a_fresh_trajgru_has_zero_flow():
    layer = TrajGRULayer(2, 4, links=3)
    flows = calls(layer.flow)

    layer(torch.rand(3, 1, 2, 6, 6).unbind())

    assert len(flows) == 3 and not any(flow.any() for _, flow in flows)


@pytest.mark.parametrize("warped", ["input", "state"])
def test_a_fresh_adaptive_layer_is_a_3_by_3_convlstm(warped):
    fixed = ConvLSTMLayer(3, 4)
    adaptive = adaptive_convlstm.AdaptiveLayer(3, 4, adaptive_convlstm.Config(warp=warped))
    for part in ("from_input", "from_state"):
        pairs = zip(*(getattr(one, part).parameters() for one in (adaptive, fixed)), strict=True)
        for ours, theirs in pairs:
            ours.data = theirs.data.view(ours.shape)
    inputs = torch.randn(3, 2, 3, 6, 7).unbind()

    torch.testing.assert_close(adaptive(inputs)[1], fixed(inputs)[1])


def test_17_links_add_the_outer_points_doubled():
    offsets = adaptive_convlstm.first_offsets(17)

    assert set(offsets[9:]) == {(2 * y, 2 * x) for y, x in offsets[:9]} - {(0, 0)}
    assert all(len(set(adaptive_convlstm.first_offsets(n))) == n for n in range(1, 50))


@pytest.mark.parametrize("name", ["predrnn", "predrnn-pp"])
def test_one_memory_zigzags_up_the_layers_and_on_to_the_next_step(name, small, blobs):
    network = small(name, layers=3)
    by_layer = [calls(cell) for cell in network.cells]

    network(blobs[:, :2], 1)

    path = [call for step in zip(*by_layer, strict=True) for call in step]
    assert len(path) == 6 and not path[0][0][2].any()
    assert all(path[i + 1][0][2] is path[i][1][1] for i in range(5))


def test_the_spatiotemporal_cell_by_hand():
    x, h, c, m = 0.5, 0.2, -0.4, 0.7
    cell = filled(SpatiotemporalCell(1, 1, 1), 1)

    (output, memory), zigzag = cell(pixel(x), (pixel(h), pixel(c)), pixel(m))

    c = sigmoid(x + h + 1) * c + sigmoid(x + h) * math.tanh(x + h)
    m = sigmoid(x + m + 1) * m + sigmoid(x + m) * math.tanh(x + m)
    h = sigmoid(x + h + c + m) * math.tanh(c + m)
    assert [output.item(), memory.item(), zigzag.item()] == pytest.approx([h, c, m], abs=1e-6)


def test_the_causal_cell_reads_the_new_memory_and_has_a_tanh_output_gate():
    x, h, c, m = 0.5, 0.2, -0.4, 0.7
    cell = filled(CausalCell(1, 1, 1), 1)

    (output, memory), zigzag = cell(pixel(x), (pixel(h), pixel(c)), pixel(m))

    c = sigmoid(x + h + c + 1) * c + sigmoid(x + h + c) * math.tanh(x + h + c)
    m = sigmoid(x + c + m + 1) * math.tanh(m) + sigmoid(x + c + m) * math.tanh(x + c)
    h = math.tanh(x + h + c + m) * math.tanh(c + m)
    assert [output.item(), memory.item(), zigzag.item()] == pytest.approx([h, c, m], abs=1e-6)


def test_the_highway_feeds_the_second_layer_only(small, blobs):
    network = small("predrnn-pp", layers=3)
    first, second, third = (calls(cell) for cell in network.cells)

    network(blobs[:, :1], 1)

    switch, news = network.highway(first[0][1][0][0], 0 * first[0][1][0][0]).chunk(2, dim=1)
    torch.testing.assert_close(second[0][0][0], switch.sigmoid() * news.tanh())
    assert third[0][0][0] is second[0][1][0][0]


@pytest.mark.parametrize("name", ["predrnn", "predrnn-pp", "prednet", "phydnet", "u-lstm"])
def test_a_frame_is_forecast_before_it_is_seen(name, small, blobs):
    network, use = small(name), torch.ones(2, 3, 1, 1, 1).bool()
    changed = blobs.clone()
    changed[:, 5:] = 1

    one, other = (network.rollout(x[:, :4], 3, Teacher(x[:, 4:], use)) for x in (blobs, changed))

    assert one.frames[:, :2].equal(other.frames[:, :2])
    assert not one.frames[:, 2].equal(other.frames[:, 2])
    assert one.warmup.shape == blobs[:, 1:4].shape
    torch.testing.assert_close(one.warmup[:, 2], network.rollout(blobs[:, :3], 1).frames[:, 0])


def test_prednet_has_no_error_in_its_frame_layer_while_it_extrapolates(small, blobs):
    network = small("prednet")
    errors = calls(network.ascend[0])

    network(blobs[:, :2], 3)

    assert [bool(error.any()) for (error,), _ in errors] == [True, True, False, False]


def test_phydnet_branches_have_the_published_sizes():
    network = meta_network("phydnet", network_config("phydnet", "paper"))

    sizes = [sum(p.numel() for p in part.parameters()) for part in (network.physics, network.cells)]
    assert sizes == [230_803, 2_508_032]


def test_moments_of_finite_differences():
    second_across = torch.tensor([[0, 0, 0], [1, -2, 1], [0, 0, 0.0]])
    first_down = torch.tensor([[0, -0.5, 0], [0, 0, 0], [0, 0.5, 0]])

    with torch.autocast("cpu", torch.bfloat16):
        found = phydnet.moments(torch.stack([second_across, first_down]))

    torch.testing.assert_close(found.flatten(1), torch.eye(9, dtype=torch.float64)[[2, 3]])


def test_the_moment_loss_is_zero_for_exact_derivatives_and_sums_over_channels():
    cell = filled(phydnet.PhyCell(width=5, order=7), 0)
    assert cell.moment_loss().item() == pytest.approx(5 / 49)

    basis = [[u**a / math.factorial(a) for u in range(-3, 4)] for a in range(7)]
    stencils = torch.tensor(basis, dtype=torch.float64).inverse().T
    cell.derivatives.weight.data[:] = torch.einsum("au,bv->abuv", stencils, stencils).reshape(
        49, 1, 7, 7
    )
    assert cell.moment_loss().item() < 1e-8


def test_the_moment_loss_reaches_the_trainer(small, blobs):
    network = small("phydnet")

    network.rollout(blobs, 1).penalties["moments"].backward()

    assert network.physics.derivatives.weight.grad.any()


def test_every_gate_of_ui_lstm_sees_every_kernel_size(small):
    cell = small("ui-lstm").cells[0]
    sums = calls(cell.sums)
    cell(None, torch.rand(1, cell.hidden, 8, 8))

    for gate in sums[0][1].chunk(4, dim=1):
        gradients = torch.autograd.grad(
            gate.sum(), [*cell.of_input.parameters()], retain_graph=True
        )
        assert len(gradients) == 4 and all(gradient.any() for gradient in gradients)
