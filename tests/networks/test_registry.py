import json
import subprocess
import sys

import pytest
import torch

from echocast.errors import InputError
from echocast.networks.recipe import Recipe
from echocast.networks.registry import NETWORKS, meta_network, network_config, recipe

# From the papers' tables or the authors' code. Reconstructed networks have no published size.
PUBLISHED = [
    ("convlstm", {}, 7_585_296),
    ("convlstm", {"hidden": "256"}, 13_524_496),
    ("convlstm", {"hidden": "128,128"}, 10_042_896),
    ("convlstm", {"hidden": "128,128", "input_kernel": 9, "kernel": 1}, 11_550_224),
    ("convlstm", {"input_kernel": 9, "kernel": 1}, 8_830_480),
    ("fc-lstm", {}, 142_667_776),
    ("convgru", {"kernel": 3, "dilation": 2}, 2_604_817),
    ("convgru", {}, 4_767_505),
    ("convgru", {"kernel": 7}, 8_011_537),
    ("trajgru", {"links": 5}, 2_842_157),
    ("trajgru", {"links": 9}, 3_421_277),
    ("trajgru", {}, 4_000_397),
    ("trajgru", {"links": 17}, 4_579_517),
    ("predrnn", {}, 23_838_720),
    ("prednet", {}, 6_909_818),
    ("simvp", {}, 57_946_113),
    ("simvp", {"translator": "gSTA"}, 46_769_665),
    ("phydnet", {}, 3_091_732),
]


@pytest.mark.parametrize(("name", "options", "count"), PUBLISHED)
def test_paper_preset_has_the_published_size(name, options, count):
    assert meta_network(name, network_config(name, "paper", options)).size == count


def test_predrnn_pp_has_the_size_that_its_equations_give():
    hidden, pixels, taps = 128, 4 * 4, 5 * 5
    from_inputs = 7 * hidden * (pixels + 3 * hidden) * taps
    from_states = 4 * ((4 + 3 + 4 + 3 + 1) * taps + 2) * hidden**2
    highway, head = 4 * hidden**2 * taps, hidden * pixels

    network = meta_network("predrnn-pp", network_config("predrnn-pp", "paper"))

    assert network.size == from_inputs + from_states + highway + head


@pytest.mark.parametrize("name", NETWORKS)
def test_every_preset_has_a_recipe_and_its_listed_options(name):
    for preset in NETWORKS[name].presets:
        config = network_config(name, preset)
        assert json.loads(json.dumps(config)) == config
        assert set(NETWORKS[name].options) <= set(config)
        assert (recipe(name, preset).loss != "likelihood") == NETWORKS[name].pixel_losses
        parts = [part for part, _ in meta_network(name, config).named_parameters()]
        for start, _ in recipe(name, preset).part_lrs:
            assert any(part.startswith(start) for part in parts)


@pytest.mark.parametrize("typed", ["8,16", "8, 16", "[8, 16]", "(8 16)", [8, 16], ("8", "16")])
def test_lists_are_read_however_they_are_typed(typed):
    assert network_config("convlstm", options={"hidden": typed})["hidden"] == [8, 16]


@pytest.mark.parametrize("typed", ["off", "False", " NO ", "0", False])
def test_switches_are_read_however_they_are_typed(typed):
    config = network_config("vae", options={"inverted-residuals": typed})
    assert config["inverted_residuals"] is False


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("convlstn", {}, "Unknown network 'convlstn'"),
        ("convlstm", {"links": 9}, "no option 'links'. Use: hidden"),
        ("convlstm", {"kernel": 4}, "kernel must be an odd number from 1 to 15"),
        ("convlstm", {"kernel": 3.5}, "kernel must be"),
        ("convlstm", {"input_kernel": 0}, "input_kernel must be an odd"),
        ("convlstm", {"hidden": ""}, "hidden must be a list"),
        ("convlstm", {"hidden": [8] * 1000}, "hidden must be a list of up to 12"),
        ("convlstm", {"hidden": "4096,4096"}, "parameters; the limit"),
        ("convgru", {"hidden": "8,8"}, "list of 3 values"),
        ("simvp", {"translator": "vit"}, "one of incepu, gsta"),
        ("vae", {"attention": "maybe"}, "true or false"),
        ("ui-lstm", {"hidden": "6,6,6"}, "Cannot build ui-lstm.*divisible by groups"),
    ],
)
def test_a_bad_option_is_named(name, options, message):
    with pytest.raises(InputError, match=message):
        network_config(name, options=options)


def test_an_unknown_preset_lists_the_known():
    with pytest.raises(InputError, match="small, paper"):
        recipe("vae", "large")


def test_listing_networks_and_reading_cards_load_no_torch():
    code = "import sys, echocast.forecasting.card; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_one_cycle_follows_torch():
    optimiser = torch.optim.SGD([torch.zeros(1, requires_grad=True)])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1.0, total_steps=1000)
    for step in range(999):
        ours = Recipe(schedule="one-cycle").lr_factor(step / 1000)
        assert ours == pytest.approx(schedule.get_last_lr()[0], abs=0.005)
        optimiser.step()
        schedule.step()


def test_the_vae_lowers_its_rate_every_50_of_300_epochs_to_30_percent():
    factors = [recipe("vae", "paper").lr_factor(epoch / 300) for epoch in (49, 51, 299, 300)]
    assert factors == pytest.approx([1, 0.786, 0.3, 0.3], abs=1e-3)


def test_the_teacher_fades_linearly():
    assert [Recipe(sampling=0.5).teacher_chance(done) for done in (0, 0.25, 0.9)] == [1, 0.5, 0]
    assert Recipe().teacher_chance(0) == 0
    assert recipe("prednet", "paper").teacher_chance(1) == 1
