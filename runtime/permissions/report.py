"""Which of the tools stand down in a project and why, for `runtime status` and `doctor`."""

from ctxstats.hooks.install import health
from ctxstats.runtime.permissions import Permissions, known
from ctxstats.runtime.permissions.sessions import latest_launch
from ctxstats.runtime.site import Site


def standing_down(site: Site) -> list[str]:
    """Return a sentence for each reason: in the files now, and in the latest session's launch."""
    here = _reasons(Permissions.load(site))
    lines = [f"{_subject(tools)} down: {reason}." for reason, tools in here.items()]
    if health.obstacles(site.project):
        lines.append("While hooks are off, all the tools stand down: they can't tell who calls.")
    if launch := latest_launch(site):
        for reason, tools in _reasons(Permissions.load(site, launch)).items():
            if reason not in here:
                lines.append(f"{_subject(tools)} down in the latest session: {reason}.")
    return lines


def _reasons(permissions: Permissions) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for tool in known.COUNTERPARTS:
        for reason in permissions.reasons_against(tool):
            found.setdefault(reason, []).append(tool)
    return found


def _subject(tools: list[str]) -> str:
    if len(tools) == len(known.COUNTERPARTS):
        return "All the tools stand"
    return " and ".join(tools) + (" stands" if len(tools) == 1 else " stand")
