import numpy as np
import pytest

from echocast.errors import InputError
from echocast.networks import insight

FRAMES = np.random.default_rng(0).random((4, 30, 45), np.float32)


def test_gates_are_the_layers_own(small):
    network = small("convlstm", hidden="6,5")
    for parameter in network.forecaster[0].parameters():
        parameter.data.zero_()
    network.forecaster[0].from_state.bias.data[6:12] = 30

    layers = {layer.name: layer for layer in insight.lstm_gates(network, FRAMES, steps=2)}

    assert list(layers) == ["encoder 1", "encoder 2", "forecaster 1", "forecaster 2"]
    assert layers["encoder 2"].values.shape == (4, 3, 5, 8, 12)
    assert (layers["encoder 2"].stride, layers["encoder 2"].origin) == (4, (-1, -1))
    assert layers["forecaster 1"].values.mean(axis=(0, 2, 3, 4)).tolist() == [0.5, 1, 0.5]
    assert network.encoder[0].gates.recorded is None


def test_fresh_offsets_are_the_3_by_3_grid(small):
    layers = insight.sampling_offsets(small("adaptive-convlstm"), FRAMES, steps=2)

    assert [layer.stride for layer in layers] == [4, 8, 16, 8, 4]
    offsets = sorted(layers[0].values[-1, :, :, 3, 3].tolist())
    assert offsets == [[east, south] for east in (-1, 0, 1) for south in (-1, 0, 1)]


def test_attention_sums_to_one_and_ignores_what_lies_outside(small):
    encoder, decoder = insight.attention_weights(small("vae"), FRAMES)

    assert (encoder.name, decoder.name) == ("encoder", "decoder")
    assert encoder.values.shape == (4, 7, 7, 8, 12)
    np.testing.assert_allclose(encoder.values.sum(axis=(1, 2)), 1, atol=1e-5)
    assert not encoder.values[:, :3, :, 0].any() and encoder.values[:, 3:, 3:, 0, 0].all()


def test_codebook_use_counts_every_cell(small):
    use = insight.codebook_use(small("vae"), FRAMES)

    assert use.counts.tolist() == np.bincount(use.chosen.values.ravel(), minlength=512).tolist()
    assert use.counts.sum() == 8 * 12
    assert 1 <= use.perplexity <= np.count_nonzero(use.counts)


def test_a_network_without_the_part_says_so(small):
    with pytest.raises(InputError, match="no codebook"):
        insight.codebook_use(small("vae", quantise=False), FRAMES)
