"""Sends a hook's payload to the runtime: `python -I -S ask.py STATE SOCKET MILLISECONDS`.

The agent waits for it, so it runs compiled, outside the package, and imports almost nothing.
It sends the project's folder and the payload, and reads the answer, each ended by a NUL byte.
Then it sends one byte more, to say that the answer was passed on in time.

The guard uses it too, with an empty STATE. A failure then leaves no report, and exits with 3 if the
server took too long, or else with 1.
"""

import _socket
import posix
import sys
import time

_END = b"\0"


def ask(address: str, request: bytes, deadline: float) -> None:
    # In /tmp another user could have made the folder, or a link of its name.
    folder = address.rpartition("/")[0]
    if posix.lstat(folder).st_uid not in (0, posix.geteuid()):
        raise PermissionError
    if posix.stat(address).st_uid != posix.geteuid():
        raise PermissionError
    connection = _socket.socket(_socket.AF_UNIX)
    connection.settimeout(_seconds_left(deadline))
    connection.connect(address)
    connection.sendall(request)
    answer = b""
    while not answer.endswith(_END):
        connection.settimeout(_seconds_left(deadline))
        if not (more := connection.recv(1 << 16)):
            raise ConnectionResetError
        answer += more
    sys.stdout.buffer.write(answer[:-1])
    sys.stdout.buffer.flush()
    try:
        connection.send(b"+")
    except OSError:
        return


def _seconds_left(deadline: float) -> float:
    return max(deadline - time.monotonic(), 1e-6)


def report(state: str, folder: str, payload: bytes, note: str) -> None:
    """Leave an error report, since nobody else knows that the call went through unanswered."""
    import json

    full = f"{state}/spool.full"
    if posix.access(full, posix.F_OK) and posix.stat(full).st_size:
        return
    with open(f"{state}/runtime.json", "rb") as file:
        switches = json.load(file)
    enclosing = [each for each in switches["projects"] if f"{folder}/".startswith(f"{each}/")]
    if enclosing and not switches["projects"][max(enclosing, key=len)]:
        return
    hook_input = json.loads(payload)
    if "cursor_version" in hook_input:
        return
    error_report = {"type": "error", "plugin": "ctx-stats-runtime", "note": note}
    error_report |= {"session_id": hook_input["session_id"], "id": hook_input.get("tool_use_id")}
    name = f"{state}/spool/report-{time.time_ns()}-{posix.getpid()}.json"
    posix.umask(0o077)
    with open(name, "xb") as spooled:
        spooled.write(json.dumps(error_report).encode())


def main(state: str, address: str, milliseconds: str) -> None:
    deadline = time.monotonic() + float(milliseconds) / 1000
    folder = posix.environ.get(b"CLAUDE_PROJECT_DIR", b"")
    payload = sys.stdin.buffer.read()
    try:
        ask(address, folder + _END + payload + _END, deadline)
    except OSError as error:
        if not state:
            posix._exit(3 if isinstance(error, TimeoutError) else 1)
        late = isinstance(error, TimeoutError)
        note = f"No answer within {milliseconds} ms." if late else "The daemon did not answer."
        report(state, folder.decode(errors="surrogateescape"), payload, note)


if __name__ == "__main__":
    main(*sys.argv[1:])
    posix._exit(0)  # Python's own clean-up would take a millisecond.
