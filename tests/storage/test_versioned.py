import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from numpy.typing import NDArray

from echocast import InputError
from echocast.storage import write_json
from echocast.storage.typed_json import read_versioned, to_plain, with_version


@dataclass(frozen=True)
class Gauge:
    name: str | None
    totals: NDArray[np.float64]
    limits: tuple[float, float] = (0, 1)

    def __post_init__(self):
        if self.limits[0] > self.limits[1]:
            raise InputError("The limits are the wrong way round.")


def test_nan_infinity_and_a_name_in_an_unknown_encoding_are_stored_as_they_are(tmp_path):
    gauge = Gauge("caf\udce9", np.array([np.nan, 2]), (np.float32(0.5), math.inf))
    write_json(tmp_path / "gauge.json", with_version(gauge, 1))

    stored = read_versioned(tmp_path / "gauge.json", Gauge, 2)

    assert (stored.name, stored.limits) == ("caf\udce9", (0.5, math.inf))
    np.testing.assert_array_equal(stored.totals, [np.nan, 2])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2, "totals": None}, r"gauge\.json .* needs a newer EchoCast"),
        ({"format_version": "1"}, r"gauge\.json is damaged"),
        ({"name": 3}, r"gauge\.json is damaged"),
        ({"limits": [1]}, r"gauge\.json is damaged"),
        ({"limits": [1, 0]}, r"^The limits are the wrong way round\.$"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_reason(tmp_path, change, message):
    whole = {"format_version": 1, "name": "Kew", "totals": [1]}
    (tmp_path / "gauge.json").write_text(json.dumps(whole | change))

    with pytest.raises(InputError, match=message):
        read_versioned(tmp_path / "gauge.json", Gauge, 1)


def test_paths_are_stored_whole_and_other_objects_are_refused():
    assert to_plain({"data": Path("radar")}) == {"data": str(Path.cwd() / "radar")}
    with pytest.raises(InputError, match=r"range\(0, 3\) cannot be stored"):
        to_plain(range(3))
