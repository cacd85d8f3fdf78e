"""Tool calls. Their mix, and each size as (median, mean), were measured on real logs."""

from typing import NamedTuple

_COMMANDS = (
    "git status --short",
    "git diff HEAD -- $FILE",
    "git log --oneline -20 -- src/{}",
    'git add $FILE && git commit -m "{} {} {} {} {} {}"',
    "uv run pytest tests/test_{}.py -x -q 2>&1 | tail -40",
    "uv run pytest -q",
    'uv run pytest -k "{}_{}" -v',
    "cd $CWD && ruff check $FILE && mypy src/{}",
    "cd $CWD/{} && go test ./{}/... -run Test{} -count=1 2>&1 | head -60",
    "npm run build -- --filter={}",
    "ls -la $CWD/src/{}/",
    "find $CWD -name '*{}*' -not -path '*/node_modules/*' | head -20",
    'grep -rn "{}_{}" $CWD/src --include="*.py" | grep -v {} | head -30',
    "cat $FILE",
    "sed -n '20,90p' $FILE",
    "wc -l $FILE src/{}/*.py",
    "curl -s http://localhost:8080/api/{}/{} | jq '.{}[] | .{}'",
    'gh pr list --search "{} {}" --json number,title 2>/dev/null || echo "no {}"',
    'for f in src/{}/*.py; do echo "== $f"; head -5 "$f"; done',
    "mkdir -p /tmp/{} && cp $FILE /tmp/{}/ && sleep 2",
    "python - <<'EOF'\n$SCRIPT\nEOF",
    "git commit -m \"$(cat <<'EOF'\n$MESSAGE\nEOF\n)\"",
)
_FAILURES = (
    "Traceback (most recent call last):\n  File \"{}.py\", line 31, in {}\nKeyError: '{}'",
    "FAILED tests/test_{}.py::test_{}_{} - AssertionError: {} {}\n1 failed, 40 passed",
    "ls: cannot access 'src/{}': No such file or directory",
    "src/{}.go:12:5: undefined: {}",
)


class Call(NamedTuple):
    tool: str
    input: dict
    result: str
    details: object
    """The `toolUseResult`, which often repeats the result or holds a whole file."""
    failed: bool = False


class Tools:
    """Makes one session's tool calls, which come back to the same few files."""

    def __init__(self, write, cwd):
        self._write, self._cwd = write, cwd
        self._files, self._todos = [], []

    def any(self):
        mix = {
            self._bash: 39,
            self._read: 17,
            self._edit: 14,
            self._search: 10,
            self._plan: 8,
            self._create: 3,
            self._fetch: 3,
            self._mcp: 3,
        }
        return self._write.choices(list(mix), list(mix.values()))[0]()

    def _file(self):
        write = self._write
        if not self._files or write.random() < 0.3:
            self._files.append(self._cwd + write.fill("/src/{}/{}_{}.py"))
        return write.choice(self._files[-12:])

    def _bash(self):
        write = self._write
        command = write.fill(write.choice(_COMMANDS))
        command = command.replace("$FILE", self._file()).replace("$CWD", self._cwd)
        command = command.replace("$SCRIPT", write.code(900)).replace("$MESSAGE", write.prose(500))
        inputs = {"command": command, "description": write.prose(35)}
        output = write.output(write.size(260, 1100))
        if write.random() < 0.18:
            output = f"Exit code 1\n{output}\n{write.fill(write.choice(_FAILURES))}"
            return Call("Bash", inputs, output, f"Error: {output}", failed=True)
        details = {"stdout": output, "stderr": "", "interrupted": False, "isImage": False}
        return Call("Bash", inputs, output, details)

    def _read(self):
        write, path = self._write, self._file()
        content = write.code(write.size(2500, 4700))
        file = {"filePath": path, "content": content, "startLine": 1}
        inputs = {"file_path": path} | ({"limit": 120} if write.random() < 0.3 else {})
        return Call("Read", inputs, _numbered(content), {"type": "text", "file": file})

    def _edit(self):
        write, path = self._write, self._file()
        old, new = write.code(write.size(250, 500)), write.code(write.size(400, 850))
        inputs = {"file_path": path, "old_string": old, "new_string": new}
        if write.random() < 0.1:
            refusal = "<tool_use_error>String to replace not found in file.</tool_use_error>"
            return Call("Edit", inputs, refusal, refusal, failed=True)
        details = {
            "filePath": path,
            "oldString": old,
            "newString": new,
            "originalFile": write.code(write.size(6000, 10_500)),
            "structuredPatch": [{"oldStart": 1, "lines": f"{old}\n{new}".split("\n")}],
        }
        result = f"The file {path} has been updated.\n{_numbered(new[:900])}"
        return Call("Edit", inputs, result, details)

    def _create(self):
        path, content = self._file(), self._write.code(self._write.size(3500, 4200))
        details = {"type": "create", "filePath": path, "content": content}
        inputs = {"file_path": path, "content": content}
        return Call("Write", inputs, f"File created successfully at: {path}", details)

    def _search(self):
        write = self._write
        found = write.output(write.size(180, 850)) if write.random() < 0.85 else "No matches found"
        inputs = {"pattern": write.fill("{}_{}|{}"), "path": self._cwd + write.fill("/src/{}")}
        return Call(write.choice(("Grep", "Grep", "Glob")), inputs, found, {"content": found})

    def _plan(self):
        write, before = self._write, self._todos
        pending = [todo for todo in before if todo["status"] == "pending"]
        if pending:
            self._todos = [t | {"status": "completed"} if t is pending[0] else t for t in before]
        else:
            steps = [write.prose(45) for _ in range(write.randint(2, 6))]
            self._todos = [{"content": s, "status": "pending", "activeForm": s} for s in steps]
        details = {"oldTodos": before, "newTodos": self._todos}
        return Call("TodoWrite", {"todos": self._todos}, "The list has been changed.", details)

    def _fetch(self):
        write = self._write
        inputs = {"url": write.fill("https://{}.example.com/{}/{}"), "prompt": write.prose(150)}
        page = write.prose(write.size(2000, 4000))
        return Call("WebFetch", inputs, page, {"code": 200, "bytes": len(page)})

    def _mcp(self):
        write = self._write
        answer = write.output(write.size(400, 1200))
        tool = write.choice(("mcp__tracker__find_issues", "mcp__database__query"))
        return Call(tool, {"query": write.prose(60)}, answer, [{"type": "text", "text": answer}])


def _numbered(code):
    return "\n".join(f"{n:6}→{line}" for n, line in enumerate(code.split("\n"), 1))
