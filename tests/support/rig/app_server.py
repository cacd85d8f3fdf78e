"""Drives `codex app-server`, which an editor uses, and which alone can rename, revert and steer.

It runs as a program, beside the client: `app_server.py STEPS COMMAND...`. STEPS is a JSON list of
`[method, params]` for one new thread. A `beforeTurnId` is the number of an earlier turn.
"""

import json
import subprocess
import sys
from itertools import count

_RUN_A_TURN = ("turn/start", "review/start", "thread/compact/start")


class Connection:
    def __init__(self, process):
        self._process = process
        self._ids = count(1)

    def ask(self, method, **params):
        number = next(self._ids)
        request = {"id": number, "method": method, "params": params}
        print(json.dumps(request), file=self._process.stdin, flush=True)
        answer = self.wait_for(lambda message: message.get("id") == number)
        assert "result" in answer, answer
        return answer["result"]

    def wait_for(self, condition):
        return next(filter(condition, map(json.loads, self._process.stdout)))


def play(server, steps):
    client = {"name": "rig", "version": "1"}
    server.ask("initialize", clientInfo=client, capabilities={"experimentalApi": True})
    thread, turns = server.ask("thread/start")["thread"]["id"], []
    for method, params in steps:
        if "beforeTurnId" in params:
            params["beforeTurnId"] = turns[params["beforeTurnId"]]
        server.ask(method, threadId=thread, **params)
        if method in _RUN_A_TURN:
            ended = server.wait_for(lambda message: message.get("method") == "turn/completed")
            turns.append(ended["params"]["turn"]["id"])


if __name__ == "__main__":
    with subprocess.Popen(
        sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    ) as child:
        play(Connection(child), json.loads(sys.argv[1]))
        child.communicate()
