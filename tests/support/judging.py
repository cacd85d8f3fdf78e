"""Sessions that give every judge something to read, and answers that a judge might give."""

import json

from ctxstats.bench.agents import Attempt
from story import Story

CHUNK = "def total(items):\n    return sum(item.cents for item in items)"
CLAIM = "Prices are kept in cents."
GUESS = "Tax is added at the checkout."
STEP = "Round the total in cart.py"
EARLIER = "The coupon test is still failing."


def left_off(**options):
    return Story(**options).prompt("Add coupons").reply(EARLIER).report("handoff").end()


def worked(after=None, prompt="Fix the cart total", **options):
    story = Story(at=after.now + 60, **options) if after else Story(**options)
    if after:
        story.report("handoff", from_session=after.id)
    chunks = [{"path": "cart.py", "text": CHUNK}]
    story.prompt(prompt).report("pack", files=[{"path": "cart.py"}], chunks=chunks)
    story.call("TodoWrite", {"todos": [{"content": STEP, "status": "pending"}]})
    story.edit("cart.py").bash("pytest", "3 passed").reply(f"{CLAIM} {GUESS}")
    return story.relevant("cart.py").end()


def level(score, *quotes, rationale="It fits."):
    return json.dumps({"rationale": rationale, "quotes": quotes, "score": score})


def claims(*pairs, rationale="One of two."):
    listed = [{"claim": claim, "support": support} for claim, support in pairs]
    return json.dumps({"rationale": rationale, "claims": listed})


def answer_with(monkeypatch, waiting):
    """In place of the client, which takes each answer out of `waiting` in turn."""

    def run_agent(job):
        job.scratch.mkdir()
        (job.scratch / "attempt-01.jsonl").touch()
        answer = waiting.pop(0)
        return answer if isinstance(answer, Attempt) else Attempt(answer=answer)

    monkeypatch.setattr("ctxstats.evals.judges.requests.run_agent", run_agent)
    monkeypatch.setattr("ctxstats.bench.agents.client_version", lambda _: "2.1.358")
    return waiting
