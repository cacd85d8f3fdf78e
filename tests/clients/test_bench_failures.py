"""Runs that end badly, told apart by what the real clients print. All go side by side."""

import json

import pytest
from benching import hook, job, provider, run_jobs, write
from ctxstats.core.loopback_server import Response, Server
from rig import Home, Model, step, tool

pytestmark = pytest.mark.clients

REFUSALS = {
    401: ("authentication_error", "login"),
    429: ("rate_limit_error", "rate_limit"),
    529: ("overloaded_error", "overload"),
    404: ("not_found_error", "client"),
}
AGENTS = ("claude", "codex")


class Service(Model):
    """Refuses with the status that its address begins with. Otherwise it asks for one `true`."""

    def respond(self, path, body):
        if (first := path.split("/")[1]).isdigit():
            error = {"type": REFUSALS[int(first)][0], "message": "No."}
            return Response("application/json", json.dumps({"error": error}), int(first))
        return super().respond(path, body)

    def _thread(self, request):
        return "main", [] if len(request["messages"]) > 1 else [step(tool("Bash", command="true"))]


def pointed_at(home, name, agent, url):
    if agent == "claude":
        return job(home, name, agent, {"env": {"ANTHROPIC_BASE_URL": url}})
    settings = provider(url)
    # Or each of its retries would be five requests.
    settings["model_providers"]["scripted"] |= {"request_max_retries": 0, "stream_max_retries": 2}
    return job(home, name, agent, {"settings": write(home, f"{name}.toml", settings)})


def with_plugin(home, name, hooks, **fields):
    write(home, f"{name}/hooks/hooks.json", hooks)
    return job(home, name, "claude", {"plugin_dir": str(home.path / name)}, **fields)


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    service, gone = Service(), Server()
    gone.listener.close()
    with Home(tmp_path_factory.mktemp("home")) as home:
        settings = {"apiKeyHelper": "echo dummy-helper", "env": {"ANTHROPIC_BASE_URL": service.url}}
        write(home, ".claude/settings.json", settings)
        write(home, ".codex/auth.json", {"OPENAI_API_KEY": "dummy"})
        urls = {status: f"{service.url}/{status}" for status in REFUSALS} | {"gone": gone.url}
        jobs = [pointed_at(home, f"{a}-{k}", a, url) for a in AGENTS for k, url in urls.items()]
        jobs.append(with_plugin(home, "silent", hook("PostToolUse", "true")))
        jobs.append(with_plugin(home, "broken", hook("SessionStart", "nothing"), max_cost=0.001))
        yield run_jobs(home, service, *jobs)


@pytest.mark.parametrize("agent", AGENTS)
def test_an_outside_failure_is_named_without_waiting_for_the_time_out(ran, agent):
    expected = {status: kind for status, (_, kind) in REFUSALS.items()} | {"gone": "network"}
    attempts = {key: ran[f"{agent}-{key}"]["attempts"][0] for key in expected}
    assert {key: each["outside_failure"] for key, each in attempts.items()} == expected
    assert all(each["message"] and not each["timed_out"] for each in attempts.values())


def test_a_run_stops_at_its_cap_on_cost(ran):
    (attempt,), (report,) = ran["broken"]["attempts"], ran["broken"]["reports"]
    assert (attempt["out_of_budget"], attempt["outside_failure"]) == (True, None)
    assert report["session"]["requests"] == 1


def test_a_silent_hook_is_seen_to_run_and_a_broken_one_is_not(ran):
    assert (ran["silent"]["plugin_ran"], ran["broken"]["plugin_ran"]) == (True, False)
    assert ran["claude-401"]["plugin_ran"] is None
