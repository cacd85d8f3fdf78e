"""`team push --otlp`, as a receiver sees it."""

import json
import socket
import ssl
import subprocess
import sys

import pytest
from busy_story import busy_story
from ctxstats.core.loopback_server import Response
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from otlp_receiver import ACCEPTED, Receiver
from planting import MARK, marked, one_of_each, plant
from recording import QuickHome, ask, configure, files_holding, imported, totals
from story import START, Story

INPUT = "gen_ai.client.inference.usage.input_tokens"
ERRORS = "ctx_stats.derived.tool_error_rate"
TOKEN = "zq-token-81"
CUMULATIVE = 2


@pytest.fixture
def receiver():
    with Receiver().serving() as serving:
        yield serving


@pytest.fixture
def imported_story(quick, history):
    imported(quick, history.prompt().bash("ls").bash("make", exit_code=2).reply(cache_read=900))
    return history


def push(home, receiver, *flags, check=True, **env):
    return home.run("team", "push", "--otlp", receiver.url, *flags, env=env, check=check)


def test_a_session_is_a_trace_of_prompts_requests_calls_and_subagents(quick, receiver, history):
    history.prompt().bash("make", exit_code=2).reply(cache_read=900, cache_write=50)
    history.prompt().wait(1)
    use = {"type": "tool_use", "id": "t1", "name": "Agent", "input": {"subagent_type": "Explore"}}
    history.assistant(use)
    with history.subagent("a1"):
        history.grep("total").reply()
    result = {"type": "tool_result", "tool_use_id": "t1", "content": "Found"}
    history.user([result], toolUseResult={"agentId": "a1"}).wait(1).compact()
    history.model = "our-own-model"
    imported(quick, history.reply())

    push(quick, receiver)

    assert receiver.tree() == [
        "session",
        "  invoke_agent claude-code",
        "    chat claude-sonnet-4-5",
        "    execute_tool Bash",
        "    chat claude-sonnet-4-5",
        "  invoke_agent claude-code",
        "    chat claude-sonnet-4-5",
        "    execute_tool Agent",
        "      invoke_agent Explore",
        "        chat claude-sonnet-4-5",
        "        execute_tool Grep",
        "        chat claude-sonnet-4-5",
        "    compaction",
        "    chat other model",
    ]
    assert len(receiver.spans) == 14
    [failed] = [span for span in receiver.spans if span.failed]
    assert failed.attributes["error.type"] == "failed"
    assert (failed.start_ns, failed.end_ns - failed.start_ns) == (int(START + 2) * 10**9, 10**8)
    _, cached, *_, unpriced = (s.attributes for s in receiver.spans if s.name.startswith("chat"))
    expected = {
        "gen_ai.conversation.id": failed.trace_id,
        "gen_ai.provider.name": "anthropic",
        "gen_ai.usage.input_tokens": 1050,
        "gen_ai.usage.cache_read.input_tokens": 900,
        "gen_ai.usage.cache_write.input_tokens": 50,
        "gen_ai.usage.output_tokens": 10,
        "ctx_stats.cost_usd": 0.0009075,
    }
    assert {name: cached[name] for name in expected} == expected
    assert {"ctx_stats.cost_usd", "gen_ai.usage.reasoning.output_tokens"}.isdisjoint(unpriced)
    assert receiver.total("ctx_stats.unpriced_requests") == 1
    assert len(receiver.values("ctx_stats.cost_usd")) == 1


def test_machines_add_up_and_ratios_pool_even_under_one_label(
    quick, receiver, imported_story, tmp_path
):
    push(quick, receiver, "--machine-label", "ci")
    with QuickHome(tmp_path / "other") as other:
        first = Story(live=False).prompt().bash("a").bash("b").bash("c").reply()
        imported(other, first, first.fork().prompt().reply())
        push(other, receiver, "--machine-label", "ci")
        cost = totals(quick, "cost_usd") + totals(other, "cost_usd")

    assert receiver.values("ctx_stats.sessions") == [1, 2]
    assert receiver.values(f"{ERRORS}.numerator") == [1, 0]
    assert receiver.values(f"{ERRORS}.denominator") == [2, 3]
    assert receiver.total("ctx_stats.cost_usd") == pytest.approx(cost)
    in_spans = sum(s.attributes.get("gen_ai.usage.input_tokens", 0) for s in receiver.spans)
    assert receiver.total(INPUT) == in_spans == 1700
    assert {p.kind for p in receiver.points if p.name == INPUT} == {(CUMULATIVE, True)}
    # No search ran, so its hit rate is unknown.
    assert receiver.total("ctx_stats.runtime.search_hit_rate.numerator") is None
    assert not any("ctx_stats.project" in p.attributes | p.resource for p in receiver.points)


def test_what_is_sent_again_counts_once(quick, receiver, imported_story):
    push(quick, receiver)
    push(quick, receiver, "--again")
    imported(quick, imported_story.prompt().bash("ls").reply())
    push(quick, receiver, "--machine-label", "renamed")

    inputs = [point for point in receiver.points if point.name == INPUT]
    assert [point.value for point in inputs] == [0, 1200, 1200, 1400]
    assert len({point.start_ns for point in inputs}) == 1
    assert len({point.time_ns // 10**6 for point in inputs}) == 4
    assert receiver.total("ctx_stats.sessions") == 1
    assert receiver.total(f"{ERRORS}.denominator") == 3
    assert len({s.span_id for s in receiver.spans}) == len(receiver.spans) == 11
    assert len(receiver.tree()) == 11

    # Another receiver gets the same ids, though the session grew between the pushes to the first.
    with Receiver().serving() as second:
        push(quick, second)
    ids = [{(s.trace_id, s.span_id, s.parent_id) for s in r.spans} for r in (receiver, second)]
    assert ids[0] == ids[1]


def test_a_counter_does_not_fall_when_a_copy_finds_its_owner(quick, receiver, history):
    fork = history.prompt().reply().fork().prompt().reply()
    imported(quick, fork)
    push(quick, receiver)
    imported(quick, history)
    push(quick, receiver)

    assert [point.value for point in receiver.points if point.name == INPUT] == [0, 200, 200]


def test_a_dry_run_needs_no_sdk_and_prints_what_is_then_sent(quick, receiver, imported_story):
    program = (
        "import sys; sys.modules['opentelemetry'] = None; "
        "from ctxstats.cli.main import main; sys.exit(main(sys.argv[1:]))"
    )
    command = [sys.executable, "-c", program, "team", "push", "--otlp", receiver.url]
    options = {"env": quick.env | {"CTX_STATS_TEAM_SALT": "s" * 16}, "capture_output": True}
    refused = subprocess.run(command, text=True, **options)
    dry_run = subprocess.run([*command, "--dry-run"], check=True, **options)
    assert (refused.returncode, receiver.bodies) == (1, [])
    assert "install" in refused.stderr and "opentelemetry-sdk" in refused.stderr

    push(quick, receiver, CTX_STATS_TEAM_SALT="s" * 16)

    zeros, sums, traces = map(json.loads, dry_run.stdout.splitlines())
    assert [
        (p["series"]["name"], p["series"]["attributes"], p["value"], sums["resource"])
        for p in zeros["points"] + sums["points"]
    ] == [(p.name, p.attributes, p.value, p.resource) for p in receiver.points]
    fields = ("span_id", "name", "start_ns", "end_ns", "attributes")
    assert [[span[f] for f in fields] for span in traces["spans"]] == [
        [getattr(span, f) for f in fields] for span in receiver.spans
    ]


def test_no_private_text_and_no_detected_resource_is_sent(quick, receiver):
    busy_story(f"{MARK}-told", MARK).spool(quick)
    ask(quick, "sessions")
    suffixed = [marked(event) for event in busy_story("suffixed").events()]
    plant(quick, {f"{MARK}-suffixed": suffixed, f"{MARK}-filled": one_of_each()})

    push(quick, receiver, OTEL_EXPERIMENTAL_RESOURCE_DETECTORS="host,process,os", USER=MARK)

    assert len({span.trace_id for span in receiver.spans}) == 3
    assert MARK.encode() not in b"".join(receiver.bodies)
    assert {tuple(each.resource) for each in receiver.points + receiver.spans} == {
        ("ctx_stats.machine", "service.instance.id", "service.name")
    }


def test_the_standard_variables_are_followed(quick, receiver, imported_story):
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"{receiver.url}/",
        "OTEL_EXPORTER_OTLP_HEADERS": "authorization=general",
        "OTEL_EXPORTER_OTLP_METRICS_HEADERS": f"Authorization=Bearer%20{TOKEN}",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
        "OTEL_TRACES_EXPORTER": "none",
        "OTEL_SERVICE_NAME": "agents",
        "OTEL_RESOURCE_ATTRIBUTES": "team=check%2Cout,service.name=lost",
    }
    quick.run("team", "push", "--otlp", env=env)

    assert (receiver.credentials, receiver.spans) == ({f"Bearer {TOKEN}"}, [])
    assert {body[:2] for body in receiver.bodies} == {b"\x1f\x8b"}
    resource = receiver.points[0].resource
    assert (resource["service.name"], resource["team"]) == ("agents", "check,out")


def test_the_daemons_push_takes_its_settings_from_the_config_alone(quick, receiver, imported_story):
    team = f'otlp = "{receiver.url}"\notlp_headers_file = "headers"\notlp_signals = ["metrics"]'
    configure(quick, f"[team]\n{team}\n")
    headers = quick.paths.config_dir / "headers"
    headers.write_text(f"authorization=Bearer {TOKEN}\r\n", encoding="utf-8-sig")
    headers.chmod(0o600)

    folders = quick.paths.state, quick.paths.config_dir
    program = [sys.executable, "-m", "ctxstats.team.background_push", *folders, "otlp"]
    subprocess.run(program, env=quick.env, check=True)

    assert (receiver.total(INPUT), receiver.spans) == (1200, [])
    assert receiver.credentials == {f"Bearer {TOKEN}"}

    with Receiver().serving() as other:
        for name in ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT"):
            theirs = {name: receiver.url, "OTEL_EXPORTER_OTLP_HEADERS": f"x-api-key={TOKEN}"}
            push(quick, other, "--again", **theirs)
    assert (other.total(INPUT), other.credentials) == (1200, set())


def test_a_failure_is_reported_without_the_header_and_loses_nothing(
    quick, receiver, imported_story
):
    def failure(**env):
        env = {"OTEL_EXPORTER_OTLP_HEADERS": f"authorization={TOKEN}"} | env
        done = push(quick, receiver, check=False, **env)
        assert done.returncode == 1 and TOKEN not in done.stdout + done.stderr
        return done.stderr

    assert "not name=value" in failure(OTEL_EXPORTER_OTLP_HEADERS=f"Bearer {TOKEN}")
    assert "no HTTP header" in failure(OTEL_EXPORTER_OTLP_HEADERS=f"a={TOKEN}%0Ab")
    assert "http/protobuf" in failure(OTEL_EXPORTER_OTLP_PROTOCOL="grpc")
    assert "milliseconds" in failure(OTEL_EXPORTER_OTLP_TIMEOUT="10s")
    assert "OTEL_SDK_DISABLED" in failure(OTEL_SDK_DISABLED="true")
    assert receiver.bodies == []
    for status, advice in {
        401: "otlp_headers_file",
        302: "Redirects",
        404: "OTEL_TRACES_EXPORTER=none",
        503: "later",
        200: "not in OTLP",
    }.items():
        receiver.answers["/v1/traces"] = Response("text/html", f"<html>{TOKEN}</html>", status)
        assert advice in failure()
    assert files_holding(quick, TOKEN) == []

    receiver.answers.clear()
    push(quick, receiver)
    assert (len(receiver.spans), receiver.total(INPUT)) == (7, 1200)
    assert [point.value for point in receiver.points if point.name == INPUT].count(0) == 1


def test_a_partial_rejection_is_reported_and_what_arrived_is_not_repeated(
    quick, receiver, imported_story
):
    answer = ExportTraceServiceResponse(partial_success={"rejected_spans": 2})
    receiver.answers["/v1/traces"] = ACCEPTED._replace(text=answer.SerializeToString().decode())

    assert "2 of 7" in push(quick, receiver, check=False).stderr
    push(quick, receiver)
    assert len(receiver.spans) == 7


def test_a_receiver_that_is_silent_or_down_is_named(quick, imported_story):
    silent = Receiver()
    done = push(quick, silent, check=False, OTEL_EXPORTER_OTLP_TIMEOUT=50)
    assert f"{silent.url}/v1/metrics" in done.stderr and "0.05 s" in done.stderr

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        done = quick.run("team", "push", "--otlp", url, check=False)
    assert done.returncode == 1 and f"{url}/v1/metrics" in done.stderr


def test_a_certificate_is_verified(quick, imported_story, tmp_path):
    pem = tmp_path / "receiver.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", pem]
    names = ["-subj", "/CN=receiver", "-addext", "subjectAltName=IP:127.0.0.1"]
    authority = tmp_path / "authority.pem"
    command = ["openssl", "req", "-x509", *key, *names, "-out", authority]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(authority, pem)

    with Receiver(tls).serving() as receiver:
        assert "ca_file" in push(quick, receiver, check=False).stderr
        assert receiver.bodies == []
        push(quick, receiver, OTEL_EXPORTER_OTLP_CERTIFICATE=authority)
    assert receiver.total(INPUT) == 1200


def test_a_purge_leaves_nothing_of_a_push_and_warns_of_pending_tombstones(
    quick, receiver, imported_story
):
    push(quick, receiver)
    quick.paths.team_tombstones_pending.touch()

    done = quick.run("uninstall", "--purge", "--yes")

    assert "ctx-stats team push" in done.stderr
    assert not quick.paths.team.exists()


def test_an_answer_past_the_limit_confirms_nothing(quick, receiver, imported_story):
    receiver.answers["/v1/traces"] = Response("text/plain", "x" * 2_000_000)
    assert "over 1 MB" in push(quick, receiver, check=False).stderr
    receiver.answers.clear()
    push(quick, receiver)
    assert receiver.spans
