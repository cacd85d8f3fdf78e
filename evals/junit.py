"""An evaluation as JUnit XML: a suite of its cases, and one of its thresholds."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ctxstats.core.sanitize import one_line
from ctxstats.evals.report import CaseLine, Report
from ctxstats.evals.thresholds import Checked

# XML forbids these two as well as what `one_line` replaces.
_NOT_CHARACTERS = re.compile("[\ufffe\uffff]")


def junit(name: str, report: Report, checks: list[Checked]) -> bytes:
    bounds = [
        CaseLine(id=str(c), failure=None if c.passed else c.message, broken=c.value is None)
        for c in checks
    ]
    root = Element("testsuites", _totals(name, [*report.cases, *bounds]))
    root.append(_suite(f"{name}.cases", report.cases))
    if bounds:
        root.append(_suite(f"{name}.thresholds", bounds))
    indent(root)
    encoded: bytes = tostring(root, "utf-8", xml_declaration=True)
    return encoded + b"\n"


def _suite(name: str, cases: list[CaseLine]) -> Element:
    suite = Element("testsuite", _totals(name, cases))
    for case in cases:
        seconds = f"{case.seconds:.3f}"
        test = SubElement(suite, "testcase", classname=name, name=_text(case.id), time=seconds)
        evidence = "\n".join(map(_text, case.evidence))
        if case.failure:
            message = _text(case.failure)
            kind = "error" if case.broken else "failure"
            SubElement(test, kind, message=message).text = evidence or message
        elif evidence:
            SubElement(test, "system-out").text = evidence
    return suite


def _totals(name: str, cases: list[CaseLine]) -> dict[str, str]:
    failed = [case for case in cases if case.failure]
    errors = sum(case.broken for case in failed)
    return {
        "name": name,
        "tests": str(len(cases)),
        "failures": str(len(failed) - errors),
        "errors": str(errors),
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }


def _text(text: str) -> str:
    return _NOT_CHARACTERS.sub("\ufffd", one_line(text))
