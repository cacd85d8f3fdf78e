"""Predictions hold when the real Claude Code does the work again, and advice goes the whole way."""

import pytest
from recording import QuickHome, ask
from reruns import long_work, rerun, work_with_extras, work_with_pauses
from rig import step, tool
from rig.scenarios import MeteredSession
from rig.texts import prose

pytestmark = pytest.mark.clients


@pytest.mark.parametrize(
    ("work", "options"),
    [
        (long_work, "--compact-at 90k"),
        (work_with_pauses, "--cache 1h"),
        (work_with_extras, "--without CLAUDE.md"),
    ],
)
def test_a_prediction_is_within_a_twentieth_of_the_rerun(tmp_path_factory, work, options):
    found = rerun(lambda: QuickHome(tmp_path_factory.mktemp("home")), work, options)
    assert abs(found.error) < 0.05
    assert found.is_in_range, found
    assert abs(found.before_usd / found.after_usd - 1) > 0.05, "the bill itself would pass"


def test_from_advice_to_proof_and_back(quick):
    session = MeteredSession(quick, "claude-sonnet-4-5")
    about = " ".join(prose(4_000).split())
    session.write(".claude/agents/scout.md", f"---\nname: scout\ndescription: {about}\n---\nGo.\n")
    original = b'\xef\xbb\xbf{\r\n\t"permissions": {"deny": ["Bash(rm *)"]}\r\n}'
    (settings := quick.project / ".claude/settings.local.json").write_bytes(original)

    def work(sessions):
        """Return the billed size of the last one's first request."""
        for _ in range(sessions):
            session.id = None
            session.meter.advance(600)
            first = len(session.meter.bills)
            session.ask("Look", *(step(tool("Bash", command=f"echo {n}")) for n in range(3)))
        quick.run("import")
        return sum(block.tokens for block in session.meter.bills[first].blocks)

    before = work(3)
    [advice] = ask(quick, "advise")["changes"]
    assert advice["id"] == "no-agent:scout"
    assert quick.json(*advice["commands"][0].split()[1:], "--yes")["changed"]
    assert ask(quick, "advise")["changes"] == []
    assert ask(quick, "fix", "list")["fixes"][0]["proof"]["status"] == "too_soon"

    assert before - work(3) > 3_000
    proof = ask(quick, "fix", "list")["fixes"][0]["proof"]
    assert proof["status"] == "saved"
    # The work was the same before and after, so the difference of the bills is the truth.
    truth = ask(quick, "usage")["totals"]["cost_usd"] - 2 * proof["billed_usd"]
    assert proof["low_usd"] < truth < proof["high_usd"]
    assert proof["predicted_usd"] == pytest.approx(truth, rel=0.2)

    quick.run("fix", "undo", advice["id"], "--yes")
    assert settings.read_bytes() == original
    assert work(1) == pytest.approx(before, abs=20)
