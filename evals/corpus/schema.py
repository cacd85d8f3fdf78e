"""Validate a case's input against a JSON Schema. A `$ref` may name a file, and is never fetched."""

import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from jsonschema import Draft202012Validator
from jsonschema.exceptions import SchemaError, ValidationError, best_match
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import NoSuchResource, Unresolvable
from referencing.jsonschema import DRAFT202012

from ...core.errors import UserError
from ...core.sanitize import one_line
from ..cases import read_strict_json

MAX_SECONDS = 5.0  # For each case, which then fails.
_MAX_MESSAGE_LENGTH = 200


class Schema:
    def __init__(self, path: Path) -> None:
        self._path = path
        contents: Any = read_strict_json(path)
        if not isinstance(contents, dict) or not isinstance(contents.get("$schema", ""), str):
            raise UserError(f"{path} is not a JSON Schema: expected an object of keywords.")
        kind = self._kind = validator_for(contents, default=Draft202012Validator)
        try:
            with _time_limit():
                kind.check_schema(contents)
        except (TimeoutError, RecursionError, OverflowError) as error:
            raise UserError(f"{path} is too large or too deeply nested to check.") from error
        except SchemaError as error:
            raise UserError(f"{path} is not a JSON Schema: {_describe(error)}.") from error
        # A registry of our own takes the place of the library's, which would use the network.
        files: Registry[Any] = Registry(retrieve=cache(self._load_reference))  # type: ignore[call-arg]
        self._validator = kind(contents, registry=files)

    def problem_in(self, value: Any) -> str | None:  # noqa: ANN401 - any JSON
        """Return how the value fails the schema, or None if it fits."""
        try:
            with _time_limit():
                problem = best_match(self._validator.iter_errors(value))  # type: ignore[no-untyped-call]
        except TimeoutError as error:
            return f"checking it {error}: look at the schema's patterns"
        except RecursionError:
            return "it or the schema is nested too deeply"
        except (re.error, OverflowError) as error:
            raise UserError(f"{self._path} leads to a bad pattern: {error}.") from error
        except Unresolvable as error:
            raise UserError(
                f"{self._path}: can't resolve the $ref `{error.ref}` to a valid schema. "
                "Nothing is fetched: save that schema beside this one, "
                "and refer to it by its file's name."
            ) from error
        return problem and _describe(problem)

    def _load_reference(self, uri: str) -> Resource[Any]:
        """Return the schema that a `$ref` names, which must be a file beside this one."""
        # Under an `$id`, a relative reference arrives as an address that begins like it.
        base = str(self._validator.ID_OF(self._validator.schema) or "").rpartition("/")[0]
        place = urlsplit(uri.removeprefix(f"{base}/") if base else uri)
        if place.scheme or place.netloc:
            raise NoSuchResource(uri)
        contents: Any = read_strict_json(self._path.parent / unquote(place.path))
        self._kind.check_schema(contents)
        return Resource.from_contents(contents, default_specification=DRAFT202012)


def _describe(error: SchemaError | ValidationError) -> str:
    return f"{error.json_path}: {one_line(error.message, _MAX_MESSAGE_LENGTH)}"


@contextmanager
def _time_limit() -> Iterator[None]:
    """Raise TimeoutError in the main thread after `MAX_SECONDS`.

    `regex`'s timeout is not enough: jsonschema can also run for ever on `$ref`s or `uniqueItems`.
    """

    def expire(*_: object) -> None:
        raise TimeoutError(f"took more than {MAX_SECONDS:g} s")

    before = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, MAX_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
