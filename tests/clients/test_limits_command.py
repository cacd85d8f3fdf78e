"""`limits` on what the real Claude Code tells its status line, under a subscription."""

import json
import time

import pytest
from recording import ask, eventually
from rig import Model, Tokens, say, step
from rig.claude import limit_headers

pytestmark = pytest.mark.clients

POINTS = (3, 5, 2, 6, 4)


class Subscription(Model):
    """Its limit of 5 hours starts at 20%, and 1,000 tokens of output are a point."""

    resets_at = int(time.time()) + 7200

    def respond(self, path, body):
        response = super().respond(path, body)
        points = 20 + sum(each.usage.output for each in self.requests) // 1000
        return response._replace(headers=limit_headers(points / 100, self.resets_at))


def test_the_status_lines_readings_divide_the_limit(home):
    home.run("install", "--statusline")
    login = {"accessToken": "dummy-oauth", "expiresAt": 4e12, "scopes": ["user:inference"]}
    (home.path / ".claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": login}))
    script = [step(say("Fine."), usage=Tokens(input=100, output=1000 * each)) for each in POINTS]
    model = Subscription(script, usage=Tokens(input=1))

    def has_read(points):
        return eventually(lambda: [w["used_points"] for w in windows()] == [points])

    def windows():
        return ask(home, "limits")["windows"]

    with home.claude_in_terminal(model, env={"ANTHROPIC_API_KEY": None}) as terminal:
        for turn in range(1, len(POINTS) + 1):
            terminal.submit(f"turn {turn}")
            assert has_read(20 + sum(POINTS[:turn]))
        assert eventually(lambda: windows()[0]["sessions"][0]["requests"] == len(POINTS))

    [window] = windows()
    assert window["sessions"][0]["points"] == pytest.approx(20, abs=3)
    assert window["before_first_reading"]["points"] == pytest.approx(20, abs=3)
    assert window["requests_left"]["low"] <= 15 <= window["requests_left"]["high"]
