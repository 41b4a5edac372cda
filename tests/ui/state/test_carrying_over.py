from dataclasses import replace

from echocast.data.cases import DEFAULT_CASE, Case
from echocast.ui.state.scene_settings import Scene, carried_over


def test_a_new_relation_or_crop_keeps_the_settings_and_another_case_does_not():
    scene = Scene(issue=9, threshold=25, unit="mm/h", box=(0, 0, 9, 9))
    changes = {"zr": (300, 1.4), "crop": (0, 50, 0, 50)}
    case = replace(DEFAULT_CASE, options=DEFAULT_CASE.options.updated(changes))

    kept = carried_over(scene, case, case.load())
    fresh = carried_over(scene, Case("cikm"), Case("cikm").load())

    assert kept == replace(scene, case=case, box=None)
    assert (fresh.issue, fresh.unit) == (-1, "")
