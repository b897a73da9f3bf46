"""A program written against release 15a5326 keeps working."""

import json
from importlib import import_module
from pathlib import Path

import pytest

import omop_pu
from tests.release.surface import surface

RELEASED = json.loads((Path(__file__).parent / "15a5326.json").read_text())


@pytest.fixture(scope="module")
def today():
    return surface()


@pytest.mark.parametrize("part", ["attributes", "keys"])
def test_every_name_attribute_and_key_remains(today, part):
    for name, members in RELEASED[part].items():
        assert set(members) <= set(today[part][name]), name


def test_every_export_can_be_imported_from_the_module_that_defined_it():
    for name, home in RELEASED["homes"].items():
        assert getattr(import_module(home), name) is getattr(omop_pu, name)


def test_every_call_means_the_same(today):
    for name, then in RELEASED["calls"].items():
        now = today["calls"][name]
        positional = [each[0] for each in then if each[1] == "POSITIONAL_OR_KEYWORD"]
        assert [each[0] for each in now if each[1] == "POSITIONAL_OR_KEYWORD"][
            : len(positional)
        ] == positional, name
        before, after = ({each[0]: each[2] for each in listed} for listed in (then, now))
        assert before.keys() <= after.keys(), name
        for parameter, default in after.items():
            was = before.get(parameter)
            assert was == "required" or default == (was or default), (name, parameter)
            assert was == "required" or default != "required", (name, parameter)


def test_every_command_takes_its_flags_and_needs_no_new_one(today):
    for command, then in RELEASED["flags"].items():
        now = today["flags"][command]
        for spellings, _, variable in then:
            assert any(set(spellings) <= set(o) and variable == v for o, _, v in now), spellings
        assert {o[0] for o, needed, _ in now if needed} <= {o[0] for o, needed, _ in then if needed}
