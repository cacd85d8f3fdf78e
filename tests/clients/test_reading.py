"""What the real clients logged can be read back whole."""

import pytest
from rig import CodexModel, apply_patch, say, shell, step, tool
from rig.codex import script
from rig.scenarios import MeteredSession
from rig.script import think

pytestmark = pytest.mark.clients

NUMBERS = "\n".join(map(str, range(1, 2001)))


def conversation(home):
    home.run("import")
    return home.json("read")["messages"]


def test_claude_code(quick):
    session = MeteredSession(quick, "claude-sonnet-4-5")
    write = tool("Write", file_path=str(quick.project / "note.txt"), content="marzipan")
    counting = step(think("Count first."), tool("Bash", command="seq 2000"))
    session.ask("Write a note", counting, step(write), step(say("Written.")))
    prompt, thinking, _, result, edit, reply = conversation(quick)
    texts = [each["text"].strip() for each in (prompt, thinking, result, reply)]
    assert texts == ["Write a note", "Count first.", NUMBERS, "Written."]
    assert edit["diff"].endswith("\n+marzipan")
    [hit] = quick.json("search", "Written")["hits"]
    assert hit["resume"].endswith(f"&& claude --resume {session.id}")


def test_codex(quick):
    patch = apply_patch("*** Add File: note.txt\n+marzipan")
    steps = [step(shell("seq 2000")), step(patch), step(say("Written."))]
    thread = quick.codex(CodexModel(steps), "Write a note")[0]["thread_id"]
    prompt, _, result, edit, *_, reply = conversation(quick)
    texts = [each["text"].strip() for each in (prompt, result, reply)]
    assert texts == ["Write a note", NUMBERS, "Written."]
    assert edit["diff"].endswith("\n+marzipan")
    [hit] = quick.json("search", "Written")["hits"]
    assert hit["resume"].endswith(f"&& codex resume {thread}")


def test_the_calls_of_a_codex_script(quick):
    code = "text((await tools.exec_command({cmd: 'seq 2000'})).output);"
    model = CodexModel([step(script(code)), step(say("Counted."))])
    quick.codex(model, "Count", "--config=allow_login_shell=false", model_name="gpt-5.6-terra")
    _, call, result, reply = conversation(quick)
    assert (call["text"], result["text"].strip(), reply["text"]) == (
        "seq 2000",
        NUMBERS,
        "Counted.",
    )
