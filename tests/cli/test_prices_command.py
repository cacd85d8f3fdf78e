"""`prices`, `prices update` and what `doctor` says of prices."""

import json
import socket

import pytest
from ctxstats.core.loopback_server import Response, Server
from ctxstats.settings import price_download
from ctxstats.settings.stamp import download_file
from ctxstats.signals import price_list
from recording import configure, imported, totals
from story import Story

NEW = "claude-opus-9"


def entry(name, dollars=1_000):
    prices = {"input_mtok": dollars, "output_mtok": 0}
    return {"id": name, "match": {"equals": name}, "prices": prices}


def providers(*entries):
    anthropic = {"id": "anthropic", "name": "A", "api_pattern": "x", "models": list(entries)}
    return [anthropic | {"model_match": {"contains": "claude"}}]


def whole_list(*more):
    """Every bundled model at $1,000, each with as many price periods, and some more."""
    entries = []
    for name, listed in price_list.models(price_list.bundled()).items():
        periods = len(listed.prices) if isinstance(listed.prices, list) else 1
        entries.append(entry(name) | {"prices": [{"prices": entry(name)["prices"]}] * periods})
    return providers(*entries, *more)


class Mirror(Server):
    def __init__(self, text, status=200):
        super().__init__()
        self.response = Response("application/json", text, status)

    def respond(self, path, body):
        return self.response


@pytest.fixture
def spent(quick):
    """100 tokens of input to a listed model, and 100 to one that is newer than the list."""
    newer = Story(live=False)
    newer.model = f"anthropic/{NEW}"
    for transcript in imported(quick, Story(live=False).reply(output=0), newer.reply(output=0)):
        transcript.unlink()
    return quick


def update(home, data, *flags, **options):
    file = home.path / "list.json"
    file.write_text(data if isinstance(data, str) else json.dumps(data))
    return home.run("prices", "update", "--from", file, *flags, **options)


def price_checks(home):
    return [c for c in home.json("doctor", check=False)["checks"] if c["name"] == "prices"]


@pytest.mark.parametrize("daemon", ["start", "stop"])
def test_an_update_prices_the_past_again_and_says_what_changed(spent, daemon):
    spent.run("daemon", daemon)
    mirror = Mirror(json.dumps({"units": {}, "providers": whole_list(entry(NEW))}))
    with mirror.serving():
        address = mirror.url.replace("//", "//me:hunter2@") + "/data.json?token=abc"
        answer = spent.json("prices", "update", "--from", address)

    assert answer["source"] == f"{mirror.url}/data.json"
    assert (answer["new_models"], answer["newly_priced"]) == ([NEW], [f"anthropic/{NEW}"])
    assert (answer["cost_usd_before"], answer["cost_usd_after"]) == (0.0003, 0.2)
    assert totals(spent, "cost_usd", "unpriced_tokens") == (0.2, 0)
    assert "hunter2" not in download_file(spent.paths).read_text()


def test_a_short_list_adds_its_new_models_and_changes_no_other(spent):
    short = providers(entry(NEW), entry("claude-sonnet-4-5"))
    said = " ".join(update(spent, short).stdout.split())
    assert f"anthropic/{NEW}" in said
    assert said.index("$0.0003+") < said.index("$0.10")
    assert totals(spent, "cost_usd") == 0.1003
    assert "up to date" in update(spent, short).stdout


def test_a_short_list_can_be_corrected(spent):
    update(spent, providers(entry(NEW)))
    update(spent, providers(entry(NEW, 2_000)))
    assert totals(spent, "cost_usd") == 0.2003


def test_a_mode_that_the_download_lacks_keeps_its_bundled_price(quick, history):
    history.model = "claude-opus-5"
    imported(quick, history.reply(output=0, speed="fast"))
    update(quick, whole_list(entry(NEW)))
    assert totals(quick, "cost_usd") == 0.001


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        ("", "not a price list"),
        ("<html>Sign in</html>", "not a price list"),
        (json.dumps(providers(entry(NEW)))[:-9], "not a price list"),
        ("[" * 5_000, "nested"),
        ({"error": "no"}, "not a price list"),
        ([], "has no model"),
        ([{"id": "anthropic"}], "not a price list"),
        (providers(entry(NEW, -1)), "negative"),
        (providers(entry(NEW, 1e30)), "over a dollar"),
        (providers(entry(NEW, "free")), "not a price list"),
        (providers(entry(NEW) | {"prices": []}), "wrong shape"),
        (providers(entry(NEW) | {"match": {}}), "not a price list"),
        (providers(entry(NEW) | {"match": "x"}), "not a price list"),
        (providers(entry(NEW) | {"match": {"regex": "("}}), "regular expression"),
        (providers(entry("claude-sonnet-4-5")), "older than the list in use"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_list_changes_nothing(quick, data, problem):
    done = update(quick, data, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert problem in done.stderr
    assert not download_file(quick.paths).exists()


def test_a_list_older_than_the_last_download_changes_nothing(spent):
    update(spent, whole_list(entry(NEW), entry("claude-opus-10")))
    assert "older" in update(spent, whole_list(entry(NEW, 5)), check=False).stderr
    assert totals(spent, "cost_usd") == 0.2


def test_a_server_that_fails_is_too_large_or_is_silent_changes_nothing(quick, monkeypatch):
    def refusal(url):
        done = quick.run("prices", "update", "--from", url, check=False)
        assert done.returncode == 1
        return done.stderr

    monkeypatch.setattr(price_download, "MAX_BYTES", 1_000_000)
    with Mirror("", 503).serving() as failing, Mirror(" " * 2_000_000).serving() as large:
        assert "HTTP 503" in refusal(failing.url)
        assert "1 MB" in refusal(large.url)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert "Can't reach" in refusal(url)
        deaf.listen()
        monkeypatch.setattr(price_download, "MAX_SECONDS", 0.05)
        assert "0.05 s" in refusal(url)
    assert not download_file(quick.paths).exists()


@pytest.mark.parametrize(("more", "cost"), [([], 0.0003), ([entry(NEW)], 0.2)])
def test_a_later_releases_list_wins_unless_the_download_has_more(spent, monkeypatch, more, cost):
    with monkeypatch.context() as earlier:
        earlier.setattr(price_list, "version", lambda: "0.0.1")
        update(spent, whole_list(*more))
        assert totals(spent, "cost_usd") >= 0.1
    download_file(spent.paths).touch()
    assert totals(spent, "cost_usd") == cost


def test_doctor_names_unpriced_models_and_a_damaged_download(spent):
    [check] = price_checks(spent)
    assert check["status"] == "warning"
    assert f"anthropic/{NEW}: 100 tokens in 1 request" in check["detail"]
    assert "`ctx-stats prices update`" in check["fix"]
    update(spent, providers(entry(NEW)))
    assert price_checks(spent) == []

    download_file(spent.paths).write_text("{")
    assert "prices.json" in price_checks(spent)[0]["detail"]
    assert totals(spent, "cost_usd") == 0.0003


def test_prices_shows_the_sources_and_the_rates_of_the_models_used(spent):
    listed, unlisted = spent.json("prices")["models"]
    assert list(listed["usd_per_million"].values()) == [3, 15, 0.3, 3.75, 6]
    assert (listed["source"], unlisted["source"]) == ("list", None)
    assert unlisted["unpriced_requests"] == 1

    configure(spent, f"[prices.{NEW}]\ninput = 7\noutput = 8\n")
    update(spent, providers(entry("claude-opus-10")))
    answer = spent.json("prices")
    assert [each["kind"] for each in answer["sources"]] == ["config", "bundled", "downloaded"]
    rows = [line.split() for line in spent.run("prices").stdout.splitlines()]
    assert [f"anthropic/{NEW}", "7", "8"] in [row[:3] for row in rows]
    assert ["claude-sonnet-4-5", "3", "15", "0.3", "3.75", "6", "list"] in rows


def test_an_import_uses_the_download(quick, history):
    update(quick, providers(entry(NEW)))
    history.model = "openrouter/anthropic/claude-9-opus"
    imported(quick, history.reply())
    assert totals(quick, "cost_usd") == 0.1
    assert "opus-9 via openrouter" in quick.run("usage", "--by", "model").stdout


def test_a_purge_removes_the_download(quick):
    update(quick, providers(entry(NEW)))
    quick.run("uninstall", "--purge", "--yes")
    assert not download_file(quick.paths).exists()
