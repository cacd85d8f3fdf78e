"""A program written against a release keeps working: nothing in interface.txt goes or changes."""

import interface
from interface.shapes import Shape, of_type, of_value
from msgspec import Struct


def test_the_interface_is_as_recorded(tmp_path_factory):
    current, recorded = interface.current(tmp_path_factory.mktemp("home")), interface.recorded()
    gone = sorted(recorded - current)
    assert not gone, "\n".join(["Promised, and now gone or changed. Put it back:", *gone])
    new = sorted(current - recorded)
    assert not new, "\n".join(["To promise these, run `python tests/promises/record.py`:", *new])


class Row(Struct):
    cost_usd: float | None = None
    tags: dict[str, str] = {}


def test_a_struct_gives_the_keys_that_a_sample_leaves_empty():
    shape = Shape(of_value({"rows": [Row()]}))
    assert set(shape.lines()) == {
        ".rows array",
        ".rows[] object",
        ".rows[].cost_usd number",
        ".rows[].tags object",
        ".rows[].tags.* string",
    }
    assert not list(shape.gaps())


def test_a_key_that_gains_a_second_type_loses_its_line():
    assert list(Shape(of_type(int | str, ".id")).lines()) == [".id number|string"]


def test_a_place_that_no_sample_fills_is_a_gap():
    shape = Shape(of_value({"rows": [], "pid": None, "tags": {}, "ok": True}))
    assert set(shape.gaps()) == {".rows", ".pid", ".tags"}
