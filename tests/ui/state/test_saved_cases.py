import json

import pytest

from echocast.errors import InputError
from echocast.ui.state import saved_cases

QUERY = {"case": "sample", "issue": "24"}


@pytest.mark.parametrize(
    "name", ["../../up", "Orage à Zürich 深圳", "<b>=1+1</b>", "CON", "a/b\\c"]
)
def test_any_name_comes_back_as_typed_and_makes_no_path(home, name):
    saved_cases.save_case(name, "First line\n<i>second</i>", QUERY, "16:00")

    (path,) = (file for file in home.rglob("*") if file.is_file())
    case = saved_cases.read_case(path)
    assert path.parent == home / "cases"
    assert (case.name, case.notes, case.query) == (name, "First line\n<i>second</i>", QUERY)


def test_saving_under_a_used_name_loses_nothing():
    first, second = (saved_cases.save_case("Storm", notes, QUERY, "") for notes in ("one", "two"))
    assert {saved_cases.read_case(path).notes for path in saved_cases.case_files()} == {
        "one",
        "two",
    }

    saved_cases.delete_case(first.path)
    saved_cases.delete_case(first.path)

    assert saved_cases.case_files() == [second.path]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps({"format_version": 2}), "newer EchoCast"),
        ('{"format_v', "damaged"),
        ("[]", "damaged"),
    ],
)
def test_a_newer_or_damaged_case_is_refused(tmp_path, content, cause):
    (tmp_path / "case.json").write_text(content)

    with pytest.raises(InputError, match=cause):
        saved_cases.read_case(tmp_path / "case.json")
