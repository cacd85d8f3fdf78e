"""The paths in a JSON document and the type at each, from a value or from a declared type.

A path reads as in jq: `.rows[].key`, with `.*` for the keys of a map, which are data.
"""

import dataclasses
from collections import defaultdict

import msgspec
from msgspec import inspect

ANY, ARRAY, OBJECT, NULL = "any", "array", "object", "null"
UNTYPED = object()
"""Stands for a value that may be of any type."""
_DOT_IN_A_KEY = "·"
_PLAIN = {bool: "boolean", int: "number", float: "number", str: "string", type(None): NULL}
_DECLARED = {
    inspect.BoolType: bool,
    inspect.IntType: int,
    inspect.FloatType: float,
    inspect.StrType: str,
    inspect.NoneType: type(None),
}


def of_value(value, path=""):
    """Describe a value: every key that a struct could have, and those that a dict has."""
    if isinstance(value, msgspec.Struct) or dataclasses.is_dataclass(value):
        yield from of_type(type(value), path)
    elif isinstance(value, dict):
        yield path, OBJECT
        for key, inner in value.items():
            yield from of_value(inner, f"{path}.{key.replace('.', _DOT_IN_A_KEY)}")
    elif isinstance(value, list | tuple | set | frozenset):
        yield path, ARRAY
        for inner in value:
            yield from of_value(inner, f"{path}[]")
    elif value is UNTYPED:
        yield path, ANY
    else:
        yield path, _PLAIN[type(msgspec.to_builtins(value))]


def of_type(declared, path=""):
    return _of_info(inspect.type_info(declared), path, ())


def _of_info(info, path, around):
    if isinstance(info, inspect.Metadata):
        yield from _of_info(info.type, path, around)
    elif isinstance(info, inspect.UnionType):
        for each in info.types:
            yield from _of_info(each, path, around)
    elif isinstance(info, inspect.CollectionType | inspect.TupleType | inspect.NamedTupleType):
        yield path, ARRAY
        for item in _items(info):
            yield from _of_info(item, f"{path}[]", around)
    elif isinstance(info, inspect.DictType):
        yield path, OBJECT
        yield from _of_info(info.value_type, f"{path}.*", around)
    elif hasattr(info, "fields"):
        yield from _of_fields(info, path, around)
    elif choices := _choices(info):
        yield from ((path, f"= {msgspec.to_builtins(choice)}") for choice in choices)
        yield from of_value(choices[0], path)
    else:
        yield path, _PLAIN[_DECLARED[type(info)]] if type(info) in _DECLARED else ANY


def _of_fields(info, path, around):
    # A struct that holds its own kind is followed once.
    if around.count(info.cls) > 1:
        yield path, ANY
        return
    yield path, OBJECT
    if getattr(info, "tag_field", None):
        yield f"{path}.{info.tag_field}", f"= {info.tag}"
        yield from of_value(info.tag, f"{path}.{info.tag_field}")
    for field in info.fields:
        yield from _of_info(field.type, f"{path}.{field.encode_name}", (*around, info.cls))


def _items(info):
    if isinstance(info, inspect.NamedTupleType):
        return [field.type for field in info.fields]
    return info.item_types if isinstance(info, inspect.TupleType) else [info.item_type]


def _choices(info):
    if isinstance(info, inspect.EnumType):
        return list(info.cls)
    return [each for each in getattr(info, "values", ()) if each is not None]


def specimen(declared):
    """Make a value of a type with nothing missing: no None, and an item in each list and map."""
    return _specimen(inspect.type_info(declared), ())


def _specimen(info, around):
    if isinstance(info, inspect.Metadata):
        return _specimen(info.type, around)
    if isinstance(info, inspect.UnionType):
        return _specimen(next(t for t in info.types if not isinstance(t, inspect.NoneType)), around)
    if isinstance(info, inspect.CollectionType | inspect.TupleType):
        return [_specimen(item, around) for item in _items(info)]
    if isinstance(info, inspect.DictType):
        is_circular = getattr(info.value_type, "cls", None) in around
        keys = () if is_circular else _choices(info.key_type) or ["*"]
        return {key: _specimen(info.value_type, around) for key in keys}
    if hasattr(info, "fields"):
        return info.cls(**{f.name: _specimen(f.type, (*around, info.cls)) for f in info.fields})
    if choices := _choices(info):
        return choices[0]
    return _DECLARED[type(info)](1) if type(info) in _DECLARED else ""


class Shape:
    """What several samples of one document say together."""

    def __init__(self, found=()):
        self._found = set(found)
        self.maps = set()
        """Paths whose keys are data, beside those that a declared type shows to be."""

    def add(self, found):
        self._found.update(found)

    def has(self, path):
        return any(path == each for each, _ in self._found)

    def lines(self):
        """List the keys and types. Null is left out, as is all that is under an `any`."""
        for path, kinds in self._kinds().items():
            choices = {kind for kind in kinds if kind.startswith("=")}
            if path:
                yield f"{path} {'|'.join(sorted(kinds - choices - {NULL}))}"
                yield from (f"{path} {choice}" for choice in choices)

    def gaps(self):
        """List the places that no sample filled, where a key could go missing unnoticed."""
        kinds = self._kinds()
        for path, here in kinds.items():
            is_hollow = (ARRAY in here and f"{path}[]" not in kinds) or (
                OBJECT in here and not any(each.startswith(f"{path}.") for each in kinds)
            )
            if here == {NULL} or is_hollow:
                yield path

    def _kinds(self):
        maps = self.maps | {path.rpartition(".*")[0] for path, _ in self._found if ".*" in path}
        kinds = defaultdict(set)
        for path, kind in self._found:
            kinds[_folded(path, maps)].add(kind)
        free = tuple(path + step for path in kinds if ANY in kinds[path] for step in ".[")
        return {
            path: {ANY} if ANY in here else here
            for path, here in kinds.items()
            if not path.startswith(free)
        }


def _folded(path, maps):
    folded = ""
    for step in path.split(".")[1:]:
        name = step.removesuffix("[]").removesuffix("[]")
        folded += "." + (step.replace(name, "*", 1) if folded in maps else step)
    return folded
