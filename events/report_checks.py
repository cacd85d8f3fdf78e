"""Checking reports as their authors write them, and saying what is wrong in their terms."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, cast, get_args

import msgspec

from ..core.errors import UserError
from ..core.userfiles import json_values
from .reports import AnyReport, Part, Report, Scope, Status, Strategy

REPORT_TYPES = tuple(str(kind.__struct_config__.tag) for kind in get_args(AnyReport))

_HINTS = {
    "type": f"The types are {', '.join(REPORT_TYPES)}.",
    "scope": f"It is one of {', '.join(get_args(Scope))}.",
    "strategy": f"It is one of {', '.join(get_args(Strategy))}.",
    "steps[].status": f"It is one of {', '.join(get_args(Status))}.",
    "at": "It is in seconds since 1970, not milliseconds, and may be left out.",
    "session_id": "Give the session's id there, with --session, or in CLAUDE_CODE_SESSION_ID.",
    "files[]": 'Each file is an object, such as {"path": "cart.py"}.',
}


class CheckedReports(NamedTuple):
    reports: list[AnyReport]
    warnings: list[str]


def check_reports(text: str, source: str, session: str | None) -> CheckedReports:
    """Return all reports in `text`, or raise UserError. `session` is for those that name none."""
    reports, warnings = [], list[str]()
    for where, fields in _parse_reports(text, source):
        if isinstance(fields, dict) and session and not fields.get("session_id"):
            fields["session_id"] = session
        reports.append(check_report(fields, where))
        warnings += _unknown_fields(reports[-1], fields, "")
    return CheckedReports(reports, list(dict.fromkeys(warnings)))


def check_report(fields: object, where: str) -> AnyReport:
    try:
        return cast(AnyReport, msgspec.convert(fields, AnyReport))
    except msgspec.ValidationError as error:
        raise UserError(f"{where}: {_explain(str(error))}") from error


def report_schema() -> str:
    """Return the published JSON Schema of a report."""
    about = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "ctx-stats report"}
    encoded = msgspec.json.encode(about | msgspec.json.schema(AnyReport))
    return msgspec.json.format(encoded).decode()


def _parse_reports(text: str, source: str) -> Iterator[tuple[str, Any]]:
    """Yield where each report is, and its fields. Reports may follow each other or be in arrays."""
    values = list(json_values(text, source, parse_float=_number, object_pairs_hook=_fields))
    if not values:
        raise UserError(f"{source} holds no report. `ctx-stats emit --help` shows one.")
    for line, value in values:
        # Half a surrogate pair, as a cut JavaScript string ends in, can't be stored.
        value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        if isinstance(value, list):
            yield from ((f"{source}, report {n}", each) for n, each in enumerate(value, start=1))
        else:
            yield f"{source}, line {line}", value


def _number(written: str) -> float:
    """Parse a number, as an int if it is whole: to JSON Schema, 3.0 is an integer."""
    number = float(written)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _fields(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """Drop the null fields, since many encoders write null for what is absent."""
    return {name: value for name, value in pairs if value is not None}


def _explain(problem: str) -> str:
    """Reword msgspec's message, and add a hint about the field."""
    reason, _, path = problem.partition(" - at `")
    field = path.rpartition("$")[2].strip(".`")
    if missing := re.fullmatch(r"Object missing required field `(\w+)`", reason):
        field, reason = f"{field}.{missing[1]}".lstrip("."), "it is required"
    if not field:
        return f"{reason}. A report is a JSON object."
    advice = _HINTS.get(re.sub(r"\[\d+\]", "[]", field), "")
    return f"`{field}`: {reason[0].lower()}{reason[1:200]}. {advice}".rstrip()


def _unknown_fields(read: object, written: object, path: str) -> Iterator[str]:
    if isinstance(read, tuple) and isinstance(written, list):
        for item, source in zip(read, written, strict=True):
            yield from _unknown_fields(item, source, f"{path[:-1]}[].")
    elif isinstance(read, Part) and isinstance(written, dict):
        for name, value in written.items():
            if name in read.__struct_fields__:
                yield from _unknown_fields(getattr(read, name), value, f"{path}{name}.")
            elif not (name == "type" and isinstance(read, Report)):
                guess = _suggestion(name, read)
                yield f"`{path}{name}` is not a known field, and is ignored.{guess}"


def _suggestion(name: str, part: Part) -> str:
    from difflib import get_close_matches

    closest = get_close_matches(name, part.__struct_fields__, 1)
    return f" Did you mean `{closest[0]}`?" if closest else ""
