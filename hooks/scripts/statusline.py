"""Prints the status line, from the client's input and a small file that the daemon keeps.

`install` copies this into the state folder, where a bare Python runs it on every refresh. So it
imports nothing of ours, never waits for the daemon, and takes any input without complaint.
"""

import json
import os
import sys
import time
import zlib

STATUS_FILE = "status.json"  # From the daemon: each session's top warning, and when limits fill.
SEEN_FILE = "status.seen"  # Checksums of what each session last spooled, in `_SLOTS` slots.

_SLOTS = 256
_TRIES = 8
_MAX_INPUT_BYTES = 1_000_000
_MAX_ID_CHARS = 200
_MAX_PATH_CHARS = 4096
_MARGINS = 4
_WINDOWS = {"five_hour": ("5h", 5 * 3600), "seven_day": ("7d", 7 * 86_400)}

# A value beyond these can't be true, and is left out. A share may be a little over 100%.
_IMPOSSIBLE_PERCENT = 150
_IMPOSSIBLE_DOLLARS = 1e6
_IMPOSSIBLE_TOKENS = 1e8
_MAX_CACHE_SECONDS = 3600
_CLOCK_SLACK_SECONDS = 3600

_DIM, _YELLOW, _RED = "2", "33", "31"

Part = tuple[str, str]  # Text, and its colour.


def main(state: str) -> int:
    try:
        is_piped = sys.stdin is not None and not sys.stdin.isatty()
        status = _parse(sys.stdin.buffer.read(_MAX_INPUT_BYTES) if is_piped else b"")
        text = line(status, _read_status_file(state), time.time())
        os.write(1, text.encode(errors="replace") + b"\n")
        # Spool last, so that a full disk does not blank the line.
        _spool(state, status)
    except OSError:
        pass
    return 0


def line(status: object, daemon_status: object, now: float) -> str:
    cost = _number(status, "cost", "total_cost_usd", below=_IMPOSSIBLE_DOLLARS)
    warning = _at(daemon_status, "warnings", _session(status))
    parts = [
        _context(status),
        (f"${cost:,.2f}", "") if cost else None,
        _cache(status, now),
        *(_limit(status, daemon_status, name, now) for name in _WINDOWS),
        (f"! {_printable(warning)}", _YELLOW) if isinstance(warning, str) else None,
    ]
    return _joined([part for part in parts if part] or [("ctx –", _DIM)])


def _joined(parts: list[Part]) -> str:
    """Join the parts, wrapping to the screen's width: the client would cut a longer line."""
    columns = os.environ.get("COLUMNS", "")
    room = int(columns[:4]) - _MARGINS if columns.isdecimal() else sys.maxsize
    shown, used = _paint(*parts[0]), len(parts[0][0])
    for text, colour in parts[1:]:
        fits = used + len(" · ") + len(text) <= room
        shown += (" · " if fits else "\n") + _paint(text, colour)
        used = used + len(" · ") + len(text) if fits else len(text)
    return shown


def _context(status: object) -> Part | None:
    percent = _number(status, "context_window", "used_percentage", below=_IMPOSSIBLE_PERCENT)
    # Null at the start and 0 right after a compaction, when the client does not know it.
    if not percent:
        return None
    filled = min(round(percent / 20), 5)
    return f"ctx {'▰' * filled}{'▱' * (5 - filled)} {percent:.0f}%", _colour(percent)


def _cache(status: object, now: float) -> Part | None:
    cache, latest = _at(status, "prompt_cache"), now + _MAX_CACHE_SECONDS + _CLOCK_SLACK_SECONDS
    expires_at = _number(cache, "expires_at", below=latest)
    if expires_at is None and _at(cache, "expires_at") is not None:
        return None
    if not (expires_at or _at(cache, "caching_observed") is True):
        return None
    if expires_at and (left := expires_at - now) > 0:
        # With the time of day, since the client may not refresh the line while it is idle.
        span = f"{left / 60:.0f} min" if left >= 60 else "<1 min"
        return f"cache {span} ({_clock(expires_at, now)})", _YELLOW if left < 60 else ""
    tokens = _number(cache, "recache_tokens_if_cold", below=_IMPOSSIBLE_TOKENS)
    resent = f", {tokens / 1000:.0f}k to rewrite" if tokens and tokens >= 1000 else ""
    return f"cache cold{resent}", _YELLOW


def _limit(status: object, daemon_status: object, name: str, now: float) -> Part | None:
    window, (label, seconds) = _window(status, name), _WINDOWS[name]
    if not window or not 0 < window["resets_at"] - now <= seconds + _CLOCK_SLACK_SECONDS:
        return None
    percent, resets_at = window["used_percentage"], window["resets_at"]
    text = f"{label} {percent:.0f}%"
    pace = _at(daemon_status, "limits", name)
    full_at = _number(pace, "full_at", below=resets_at) or 0
    # The daemon's pace may be that of another account's window.
    is_same_window = abs((_number(pace, "resets_at") or 0) - resets_at) < 120
    if is_same_window and now < full_at and percent < 100:
        return f"{text}, full ~{_clock(full_at, now)}", _colour(percent) or _YELLOW
    colour = _colour(percent)
    return f"{text}, resets {_clock(resets_at, now)}" if colour else text, colour


def _colour(percent: float) -> str:
    return _RED if percent >= 90 else _YELLOW if percent >= 75 else ""


def _paint(text: str, colour: str) -> str:
    return f"\x1b[{colour}m{text}\x1b[0m" if colour and not os.environ.get("NO_COLOR") else text


def _clock(at: float, now: float) -> str:
    return time.strftime("%H:%M" if at - now < 20 * 3600 else "%a %H:%M", time.localtime(at))


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text[:200]))


def _spool(state: str, status: object) -> None:
    """Send the usage limits and the context size to the daemon, if they have changed."""
    session, facts = _session(status), _facts(status)
    if not (session and facts and _is_recording(state)):
        return
    # The folder is not stored: it tells the daemon whether this project is recorded.
    folder = _at(status, "workspace", "project_dir") or _at(status, "cwd")
    if isinstance(folder, str) and len(folder) <= _MAX_PATH_CHARS:
        facts["folder"] = folder
    data = json.dumps({"ctx_stats_status": {"session_id": session, **facts}}).encode()
    checksum = zlib.crc32(data)
    mark, offset = checksum.to_bytes(4), 4 * (zlib.crc32(session.encode()) % _SLOTS)
    seen = os.open(f"{state}/{SEEN_FILE}", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if os.pread(seen, 4, offset) != mark and _write_spool_file(state, data, checksum):
            os.pwrite(seen, mark, offset)
    finally:
        os.close(seen)


def _facts(status: object) -> dict[str, object]:
    """Return what we record of the input. The hooks and the transcript give the rest."""
    facts = {
        "context_window_size": int(_number(status, "context_window", "context_window_size") or 0),
        "rate_limits": {name: found for name in _WINDOWS if (found := _window(status, name))},
    }
    return {name: value for name, value in facts.items() if value}


def _is_recording(state: str) -> bool:
    """Return False after `uninstall`, and under sudo, where the daemon couldn't read our files."""
    wanted = os.path.exists(f"{state}/record.sh") or os.path.exists(f"{state}/lease")
    return wanted and os.stat(f"{state}/spool").st_uid == os.geteuid()


def _write_spool_file(state: str, data: bytes, checksum: int) -> bool:
    """Write under one of a fixed set of names, which bounds the spool while no daemon runs."""
    for attempt in range(_TRIES):
        path = f"{state}/spool/status-{(checksum + attempt) % _SLOTS}.json"
        try:
            file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        except FileExistsError:
            continue
        with open(file, "wb") as stream:
            stream.write(data)
        return True
    return False


def _window(status: object, name: str) -> dict[str, float] | None:
    percent = _number(status, "rate_limits", name, "used_percentage", below=_IMPOSSIBLE_PERCENT)
    resets_at = _number(status, "rate_limits", name, "resets_at")
    if percent is None or not resets_at:
        return None
    return {"used_percentage": round(percent, 1), "resets_at": resets_at}


def _session(status: object) -> str:
    found = _at(status, "session_id")
    fits = isinstance(found, str) and len(found) <= _MAX_ID_CHARS and found.isprintable()
    return str(found) if fits else ""


def _read_status_file(state: str) -> object:
    try:
        with open(f"{state}/{STATUS_FILE}", "rb") as file:
            return _parse(file.read(_MAX_INPUT_BYTES))
    except OSError:
        return None


def _parse(data: bytes) -> object:
    try:
        return json.loads(data.decode(errors="replace").removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None


def _at(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _number(value: object, *keys: str, below: float = 1e10) -> float | None:
    found = _at(value, *keys)
    if isinstance(found, bool) or not isinstance(found, int | float):
        return None
    return found if 0 <= found < below else None


if __name__ == "__main__":
    main(os.path.dirname(__file__))
