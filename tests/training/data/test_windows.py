from dataclasses import replace

import numpy as np
import pytest
import torch

from echocast.data.datasets.packed import PackedSource, write_event
from echocast.data.datasets.source import EventSource
from echocast.errors import InputError
from echocast.grid import Grid
from echocast.networks.recipe import Recipe
from echocast.quantity import DBZ, RAIN_RATE
from echocast.sequence import RadarSequence
from echocast.training.data import events
from echocast.training.data.batches import Augmentation, decode
from echocast.training.data.events import MISSING_CODE, Encoding, EventStore
from echocast.training.data.splits import TrainingSource
from echocast.training.data.windows import FreshDigits, Windows, WindowShape


class Listed(EventSource):
    name = title = "listed"
    split_rule = ""

    def __init__(self, radars):
        self.radars, self.loads = radars, 0

    def ids(self, split):
        return list(self.radars)

    def load(self, event):
        self.loads += 1
        return self.radars[event]


def windows(radars, shape, balanced=True):
    return Windows(EventStore(Listed(radars), Encoding()), list(radars), shape, balanced=balanced)


def clock(storm, minutes):
    """Frames whose code is their time in steps of five minutes."""
    radar = storm(len(minutes), (8, 8), minutes=minutes)
    ticks = np.array(minutes)[:, None, None] / 5 * 80 / events.TOP_CODE
    return replace(radar, values=np.broadcast_to(ticks, radar.shape).copy())


def test_no_window_crosses_a_gap_or_a_missing_frame(storm):
    radar = clock(storm, [*range(0, 100, 5), *range(120, 200, 5)])
    radar.values[8] = np.nan

    shape = WindowShape(3, 2, (8, 8), strides=(1, 2), partial=True)
    ticks = windows({"a": radar}, shape).batch(400, [0])[:, :, 0, 0].astype(int)

    assert (ticks[:, :4] != MISSING_CODE).all()
    strides = set()
    for window in ticks:
        seen = window[window != MISSING_CODE]
        assert len(set(np.diff(seen))) == 1 and not seen[0] <= 8 <= seen[-1]
        assert not seen[0] < 20 < seen[-1]
        strides.add(seen[1] - seen[0])
    assert strides == {1, 2} and {0, 9, 24} <= set(ticks[:, 0])


def test_a_short_small_event_is_padded_with_missing(storm):
    radar = storm(6, (10, 12))

    window = windows({"a": radar}, WindowShape(4, 8, (16, 16))).batch(1, [0])

    frames = decode(torch.from_numpy(window))[0, :, 0].numpy()
    count = (~np.isnan(frames[:, 8, 8])).sum()
    assert count in (5, 6) and (~np.isnan(frames)).sum() == count * 10 * 12
    np.testing.assert_allclose(
        frames[:count, 3:13, 2:14], DBZ.scale(radar.values[-count:]), atol=0.002
    )


@pytest.mark.parametrize("balanced", [True, False])
def test_too_short_a_record_says_how_many_frames_are_needed(storm, balanced):
    with pytest.raises(InputError, match="no stretch of 5 frames"):
        windows({"a": storm(4)}, WindowShape(4, 2, (8, 8)), balanced).batch(1, [0])


def test_a_batch_depends_on_its_seed_alone(storm):
    first, second = (windows({"a": storm(20)}, WindowShape(4, 2, (8, 8))) for _ in range(2))
    first.batch(4, [9])

    assert np.array_equal(first.batch(4, [1, 5, 0]), second.batch(4, [1, 5, 0]))
    assert not np.array_equal(first.batch(4, [1, 5, 0]), first.batch(4, [1, 5, 1]))


def test_crops_find_a_small_storm_on_a_large_grid(storm):
    batch = windows({"a": storm(8, (320, 320))}, WindowShape(4, 2, (48, 48))).batch(200, [0])

    assert 0.75 < batch.any(axis=(1, 2, 3)).mean() < 1


def test_a_radar_with_27_times_the_echo_is_drawn_3_times_as_often():
    def even(dbz, frames):
        return RadarSequence(np.full((frames, 8, 8), dbz), DBZ)

    radars = {f"long-{day}": even(40, 18) for day in range(9)} | {"short-1": even(39.7, 6)}

    codes = windows(radars, WindowShape(4, 2, (8, 8))).batch(2000, [0])[:, 0, 0, 0]

    assert (codes == codes.min()).mean() == pytest.approx(0.25, abs=0.03)


def test_fine_rain_is_averaged_in_rain_rate_and_trained_in_dbz():
    rain = np.zeros((1, 128, 128))
    rain[:, ::2, ::2] = 4
    radar = RadarSequence(rain, RAIN_RATE, grid=Grid.unplaced((128, 128), 1))

    event = Encoding(pixel_km=2).encode(radar)

    assert (event.unit, event.pixel_km, event.codes.shape) == ("dBZ", 2, (1, 64, 64))
    assert event.codes * (80 / events.TOP_CODE) == pytest.approx(10 * np.log10(200), abs=0.16)
    assert Encoding(pixel_km=2, least_side=65).encode(radar).pixel_km == 1


def test_events_are_decoded_once_and_few_are_held(storm, monkeypatch):
    monkeypatch.setattr(events, "HELD_EVENTS", 2)
    source = Listed({str(day): storm(5, (256, 256)) for day in range(4)})

    for store in (EventStore(source, Encoding()) for _ in range(2)):
        held = [store[day].codes for day in source.ids("train") * 2]

    assert source.loads == 4 and len(store._held) == 2
    assert not any(codes.flags.owndata for codes in held)


def test_a_changed_file_is_decoded_again(storm, tmp_path):
    for frames in (5, 6):
        write_event(storm(frames, (256, 256)), tmp_path / "train" / "a.echo")

        assert len(EventStore(PackedSource(tmp_path), Encoding())["a"].codes) == frames


def test_a_window_turns_as_a_whole_in_all_eight_ways():
    torch.manual_seed(0)
    frame = torch.arange(4, dtype=torch.uint8).view(2, 2)

    turned = Augmentation((2, 2), turn=True)(frame.expand(200, 3, 2, 2))

    assert (turned == turned[:, :1]).all() and len(turned.unique(dim=0)) == 8


def test_zoom_changes_the_pixel_size_and_a_shift_spares_dry_and_missing():
    ramp = torch.arange(8, dtype=torch.uint8).expand(1, 1, 8, 8) * 10
    zoomed = Augmentation((4, 4), recipe=Recipe(zoom=(2, 2)))(ramp) * events.TOP_CODE
    codes = torch.tensor([0, 127, MISSING_CODE], dtype=torch.uint8).view(1, 1, 1, 3)
    dry, wet, missing = Augmentation((1, 3), recipe=Recipe(intensity=(8, 8)))(codes).flatten()

    assert zoomed[0, 0, 0, 0].tolist() == pytest.approx([5, 25, 45, 65])
    assert dry == 0 and wet == pytest.approx(0.6) and missing.isnan()


def test_contrast_stretches_echo_about_20_dbz():
    dbz = torch.tensor([0, 20, 40]).view(1, 1, 1, 3)
    codes = (dbz / 80 * events.TOP_CODE).round().to(torch.uint8)

    stretched = Augmentation((1, 3), recipe=Recipe(contrast=(1.5, 1.5)))(codes).flatten() * 80

    assert stretched.tolist() == pytest.approx([0, 20, 50], abs=0.3)


def test_a_spin_keeps_distances_and_marks_the_corners_missing():
    torch.manual_seed(0)
    y, x = torch.meshgrid(*[torch.arange(41) - 20] * 2, indexing="ij")
    cone = (torch.hypot(y * 1.0, x * 1.0) * 8).round().to(torch.uint8).expand(30, 1, 41, 41)

    spun = Augmentation((41, 41), recipe=Recipe(spin=45))(cone)[:, 0, 0] * events.TOP_CODE

    disc = y**2 + x**2 <= 19**2
    assert (spun - cone[:, 0])[:, disc].abs().max() < 2
    assert spun[:, 0, 0].isnan().sum() > 25


def test_a_lone_record_is_validated_on_a_block_that_training_never_sees(storm, tmp_path):
    write_event(storm(80), tmp_path / "train" / "a.echo")

    source = TrainingSource(str(tmp_path))

    train, validation = (source.load(*source.ids(split)) for split in ("train", "validation"))
    assert (len(train), len(validation)) == (60, 20) and train.times[-1] < validation.times[0]
    assert "1 training, 1 validation and 0 test" in source.describe()


def test_without_a_validation_split_the_last_training_event_validates(storm, tmp_path):
    for name in ("a-1", "a-2", "a-3", "b-1"):
        write_event(storm(), tmp_path / "train" / f"{name}.echo")

    source = TrainingSource(str(tmp_path), leave_out=("b-",))

    assert (source.ids("train"), source.ids("validation")) == (["a-1", "a-2"], ["a-3"])


def test_the_typical_step_is_that_of_the_draws_and_not_of_the_most_events(storm):
    radars = {f"tiles-{tile}": storm(minutes=range(0, 72, 6)) for tile in range(4)}
    radars |= {f"{radar}-day": storm() for radar in "abc"}

    drawn = windows(radars, WindowShape(3, 2, (8, 8)))

    assert drawn.typical(lambda event: event.step_minutes) == 5
    assert drawn.typical(lambda event: None) is None


def fresh_digits(**changes):
    source = TrainingSource("moving-mnist")
    shape = WindowShape(10, 10, (64, 64))
    fixed = Windows(EventStore(source, Encoding()), source.ids("train"), shape, balanced=False)
    return FreshDigits(fixed, source.generator, Recipe(**changes))


def change_per_frame(codes):
    return np.abs(np.diff(codes.astype(float), axis=1)).mean()


def test_fresh_digits_depend_on_the_seed_alone_and_never_repeat():
    codes = np.concatenate([fresh_digits().batch(150, [seed]) for seed in (0, 1)])

    assert len({window.tobytes() for window in codes}) == 300 and codes.max() == 254
    np.testing.assert_array_equal(fresh_digits().batch(150, [1]), codes[150:])


def test_fresh_digits_start_as_slow_as_the_slow_set_and_reach_the_standard_speed():
    first, last = (fresh_digits(slow_start=100).batch(64, [0], step=step) for step in (0, 100))
    slow, standard = (
        np.stack([TrainingSource(name).load(f"train-{n}").values for n in range(64)]) * 254
        for name in ("slow-mnist", "moving-mnist")
    )

    assert change_per_frame(first) == pytest.approx(change_per_frame(slow), rel=0.15)
    assert change_per_frame(last) == pytest.approx(change_per_frame(standard), rel=0.15)
    assert change_per_frame(slow) < 0.6 * change_per_frame(standard)
