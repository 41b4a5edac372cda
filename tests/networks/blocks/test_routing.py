import pytest
import torch

from echocast.networks.blocks.routing import BRANCHES, route

KINDS = [(True, True), (False, True), (True, False), (False, False)]


def sequence(early_pixels, late_pixels, frames=31, side=64, early=11):
    past = torch.zeros(frames, side * side)
    past[early - 1, :early_pixels] = past[-1, :late_pixels] = 0.3
    return past.view(frames, 1, side, side)


@pytest.fixture
def four_kinds():
    counts = [(200 if early else 5, 200 if late else 5) for early, late in KINDS]
    return torch.stack([sequence(*pair, frames=4, side=16, early=1) for pair in counts])


@pytest.mark.parametrize(("side", "least_high"), [(64, 816), (501, 50_001)])
def test_frames_11_and_31_decide_and_a_tie_is_low(side, least_high):
    for branch, (early, late) in enumerate(KINDS):
        past = sequence(least_high - 1 + early, least_high - 1 + late, side=side)
        assert route(past[None]).tolist() == [branch]


def test_five_frames_are_routed_by_the_second():
    assert BRANCHES[route(sequence(4000, 0, frames=5, early=2)[None])] == "high to low"


def test_missing_pixels_are_not_echo():
    assert BRANCHES[route(torch.full((1, 4, 1, 8, 8), torch.nan))] == "low to low"


def test_each_kind_of_sequence_trains_and_uses_its_own_branch(small, four_kinds):
    network = small("adaptive-convlstm", routing=True)

    for kind, past in enumerate(four_kinds):
        network.zero_grad()
        network.rollout(past[None], 1).frames.sum().backward()
        trained = [any(p.grad.any() for p in branch.parameters()) for branch in network.branches]
        assert trained == [index == kind for index in range(4)]

    assert network.sent.tolist() == [1, 1, 1, 1]
    forecasts = network.eval()(four_kinds, 2)
    for branch, past, forecast in zip(network.branches, four_kinds, forecasts, strict=True):
        assert branch(past[None], 2)[0].equal(forecast)


def test_a_branch_with_too_few_sequences_hands_over_to_the_fallback(small, four_kinds):
    network = small("adaptive-convlstm", routing=True).eval()
    network.sent[:] = torch.tensor([500, 3, 200, 300])

    forecasts = network(four_kinds, 2)

    assert forecasts[1].equal(network.fallback(four_kinds[1:2], 2)[0])
    assert forecasts[2].equal(network.branches[2](four_kinds[2:3], 2)[0])
