"""The keys of each command's JSON and the columns of its CSV, from running it.

What a run leaves null or empty is filled in from the struct that would be there. A place that is
still empty after that is an error, so an optional key can't be missed.
"""

import csv
from collections import defaultdict
from contextlib import contextmanager
from unittest import mock

import msgspec
from ctxstats.views.json_output import json_document
from recording import QuickHome

from . import samples
from .declarations import parsers
from .shapes import Shape, of_value


class OutputRecorder:
    """Runs commands, and notes each document as it goes to the encoder, structs and all."""

    def __init__(self, home):
        self.home = home
        self.shapes = defaultdict(Shape)
        self.columns = set()

    def json(self, name, *words, maps=(), **options):
        """Record a command's JSON under `name`: the command, and any option that changes it."""
        flag = () if name.startswith("export") else ("--json",)
        with _documents() as documents:
            done = self.home.run(
                *name.removeprefix("ctx-stats").split(), *words, *flag, check=False, **options
            )
        assert done.stdout, done
        printed = msgspec.json.decode(done.stdout)
        # Others went to files.
        self.shapes[name].add(of_value(next(doc for doc, plain in documents if plain == printed)))
        self.shapes[name].maps.update(maps)
        return printed

    def lines(self, name, *words):
        """Record the output of a command that prints a JSON value on each line."""
        with _documents(lambda _: True) as values:
            printed = self.home.run(*name.split(), *words).stdout.splitlines()
        assert printed, name
        for line in map(msgspec.json.decode, printed):
            self.shapes[name].add(of_value(next(value for value, plain in values if plain == line)))

    def stream(self, name, work):
        with _documents() as documents:
            work()
        for line, _ in documents:
            self.shapes[name].add([*of_value(line), (".type", f"= {line['type']}")])

    def fill(self, name, path, value):
        """Add sample values only where the command put something, so a dropped key stays out."""
        if self.shapes[name].has(path):
            self.shapes[name].add(of_value(value, path))

    def fill_keys(self, name, path, entry):
        for key, value in entry.items():
            self.fill(name, f"{path}.{key}", value)

    def value(self, signal, value):
        self.shapes[f"signal {signal}"].add(of_value(value, ".value"))

    def csv(self, name):
        header = next(csv.reader(self.home.run(*name.split(), "--csv").stdout.splitlines()))
        self.columns.update(f"column {name}: {column}" for column in header)


def _has_schema(value):
    return isinstance(value, dict) and "schema" in value


@contextmanager
def _documents(is_wanted=_has_schema):
    """Collect each document as it was given to the encoder, and as it came out."""
    found, encode = [], msgspec.json.encode

    def noting(value, **options):
        encoded = encode(value, **options)
        if is_wanted(value):
            found.append((value, msgspec.json.decode(encoded)))
        return encoded

    def at_once(key, entries, **content):
        return [json_document(**content, **{key: list(entries)})]

    with (
        mock.patch("msgspec.json.encode", noting),
        mock.patch("ctxstats.cli.export.stream_json_document", at_once),
    ):
        yield found


def lines(folder):
    with QuickHome(folder) as home:
        recorder = OutputRecorder(home)
        for sample in samples.ALL:
            sample(recorder)
    shapes = recorder.shapes
    faults = [f"{name}: nothing at {path}" for name in shapes for path in shapes[name].gaps()]
    sampled = {name.partition(" --")[0] for name in shapes}
    faults += [
        f"{name}: never run"
        for name, parser in parsers()
        if "--json" in parser._option_string_actions and name not in sampled
    ]
    assert not faults, "\n".join([f"Add to {samples.__file__}:", *sorted(faults)])
    yield from recorder.columns
    yield from (f"json {name}: {line}" for name, shape in shapes.items() for line in shape.lines())
