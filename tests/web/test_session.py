"""Each job of the session view, done by clicking and typing in Chromium."""

import re
import time

import pytest
from busy_story import busy_story
from live import waits_for
from playwright.sync_api import expect
from recording import ask, write
from rig import Home, Model, say, step, tool
from story import Story
from web_app import MARKUP, serving, using, wait_until_filled

MARKDOWN = (
    "![i](https://example.invalid/i.png) [j](javascript:alert(3)) <javascript:alert(4)> "
    "[k](session/long)\n\n| a |\n|--:|\n| 1 |"
)


def long_story():
    """Six prompts of 100 calls each. Call 250 reads much, and call 420 fails."""
    story = Story("long", live=False).metered()
    for number in range(600):
        if number % 100 == 0:
            story.prompt(f"Do round {number // 100}")
        output = "heavy walrus " * 2_000 if number == 250 else f"result {number}"
        story.bash(f"echo step-{number}", output, exit_code=number == 420)
    story.call("Agent", {"subagent_type": "Explore"}, ms=500_000, details={"agentId": "a1"})
    with story.subagent():
        for number in range(150):
            story.bash(f"echo inner-{number}", f"narwhal{number}")
    return story.reply("All done")


def hostile_story():
    text = f"{MARKUP}\n\n{MARKDOWN}"
    story = Story("hostile", live=False).metered().prompt(text).inject(text).bash(text, text)
    story.read(MARKUP, text).edit(MARKUP, "old", text).call(MARKUP, {MARKUP: text}, text)
    return story.bash("false", text, exit_code=1).compact(summary=text).reply(text)


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with Home(tmp_path_factory.mktemp("session")) as home:
        write(home, long_story(), hostile_story(), busy_story("busy", live=False))
        home.run("import")
        with serving(home) as served:
            served.home = home
            yield served


def line(page, text):
    return page.locator(".entry").filter(has=page.get_by_text(text, exact=True)).first


def marked(page):
    return page.locator("article.marked > .entry")


def pick(page, name):
    page.locator("#head, #panel").get_by_role("link", name=name).first.click()


def top_entry(page):
    """Return the id of the first entry on the screen, and where it is."""
    return page.evaluate("""async () => {
        const {visible, topOf} = await import("./static/thread.js");
        return [visible()[0].id, Math.round(topOf(visible()[0]))];
    }""")


def test_calls_unfold_and_show_diffs_hooks_and_subagents(page):
    page.goto("session/busy")
    expect(line(page, "curl cart")).to_contain_text("redirected it")
    expect(page.locator(".diff")).to_contain_text("-x = 1\n+x = 2")
    expect(page.locator("#chart .legend")).to_contain_text("1 compaction")
    call = line(page, "pytest cart")
    call.get_by_role("button").click()
    expect(call.locator(".result")).to_contain_text("cart broke")
    call.get_by_role("button").click()
    expect(call.locator(".result")).to_have_count(0)
    agent = page.locator(".entry:has(.agent)").get_by_role("button")
    agent.click()
    expect(page.locator(".thread .thread")).to_contain_text("Grep")
    agent.click()
    expect(page.locator(".thread .thread")).to_have_count(0)


def test_a_request_gives_the_items_of_show_and_each_leads_to_its_entry(page, app):
    page.goto("session/long")
    plot = page.locator("#chart .plot > svg")
    plot.click(position={"x": plot.bounding_box()["width"] * 0.75, "y": 20})
    expect(page.locator("#panel h2")).to_contain_text(re.compile(r"Request 4[45]\d of 602"))
    number = int(page.url.rpartition("%3A")[2])
    expect(marked(page)).to_contain_text(f"step-{number - 1}")
    assert 70 < float(page.locator("#reading").get_attribute("x")[:-1]) < 76
    told = ask(app.home, "show", "long", "--at", str(number))
    expect(page.locator("#panel")).to_contain_text(
        f"It sent {told['request']['context_tokens']:,} tokens"
    )
    expect(page.locator("#panel")).to_contain_text(f"Its {len(told['items']):,} items")
    pick(page, "result: echo step-250")
    expect(marked(page)).to_contain_text("heavy walrus")
    expect(marked(page)).to_be_in_viewport()
    line(page, "echo step-249").locator(".cost").click()
    expect(page.locator("#panel h2")).to_contain_text("Request 250 of 602")
    page.reload()
    expect(marked(page)).to_contain_text("step-249")
    expect(marked(page)).to_be_in_viewport()


def test_numbers_findings_and_signals_lead_to_their_calls(page):
    page.goto("session/long")
    for steps, found in {
        ("1 failed call", "step-420"): "result 420",
        ("results of Bash", "result: echo"): "heavy walrus",
        ("6 prompts", "Do round 4", "echo step-499"): "result 499",
    }.items():
        for name in steps:
            pick(page, name)
        expect(marked(page)).to_contain_text(found)
        page.keyboard.press("u")
    page.goto("session/busy")
    pick(page, re.compile("^Cache break"))
    page.get_by_role("list", name="Evidence").get_by_role("link").first.click()
    expect(marked(page)).to_contain_text(re.compile("pytest cart.*cache break", re.DOTALL))
    page.keyboard.press("u")
    pick(page, "all signals")
    expect(page.get_by_role("heading", name="Where the time went")).to_be_visible()
    page.locator("details:has([href*=failed_commands]) summary").click()
    page.get_by_role("link", name="waste.failed_commands").click()
    page.get_by_role("list", name="Counted: 3").get_by_role("link").last.click()
    expect(marked(page)).to_contain_text("cart broke")


def test_a_hit_deep_in_a_subagent_opens_unfolded_and_marked(page):
    page.goto("search?q=narwhal140")
    page.locator(".hit").click()
    expect(page.locator(".thread .thread .marked .result")).to_have_text("narwhal140")
    expect(marked(page)).to_be_in_viewport()
    page.goto("session/long?at=nothing")
    expect(page.locator("main .notice")).to_contain_text("not in this session")


def test_scrolling_loads_every_entry_once_and_keeps_few(page):
    page.goto("session/long")
    for by, far in ((1, 599), (-1, 0)):
        page.wait_for_function(
            """([by, text]) => {
                scroller.scrollTop += by * 1500;
                return [...scroller.querySelectorAll(".label")].some((l) => l.innerText === text);
            }""",
            arg=[by, f"echo step-{far}"],
        )
        steps = [int(n) for n in re.findall(r"step-(\d+)", page.locator("#reader").text_content())]
        assert steps == list(range(steps[0], steps[-1] + 1))
        assert len(steps) < 500


def test_back_returns_to_the_place_and_the_pick(page):
    page.goto("session/long?pick=request:130")
    line(page, "echo step-131").get_by_role("button").click()
    expect(page.get_by_text("result 131")).to_be_visible()
    page.locator("#scroller").evaluate("(each) => each.scrollTop += 47")
    place = top_entry(page)
    pick(page, "1 failed call")
    between = page.evaluate("location.href")
    pick(page, "step-420")
    expect(marked(page)).to_contain_text("result 420")
    page.go_back()
    # The page notes its place in the history, which can end `go_back` early.
    expect(page).to_have_url(between)
    page.go_back()
    expect(page.locator("#panel h2")).to_contain_text("Request 130 ")
    expect(marked(page)).to_contain_text("step-129")
    expect(page.get_by_text("result 131")).to_be_visible()
    assert top_entry(page) == place
    page.go_forward()
    expect(page).to_have_url(between)
    page.go_forward()
    expect(marked(page)).to_contain_text("result 420")


def test_keys(page):
    page.goto("session/long")
    for keys, text in {
        "nnn": "Do round 3",
        "jjk": "step-300",
        "o": "result 300",
        "..,": "step-301",
        "pp": "Do round 2",
        "G": "All done",
        "g": "Do round 0",
    }.items():
        page.keyboard.type(keys)
        expect(page.locator("article:focus > .entry")).to_contain_text(text)
        expect(page.locator("article:focus > .entry")).to_be_in_viewport()
    expect(page.locator("#panel h2")).to_contain_text("Request 302 ")
    page.keyboard.type("?")
    expect(page.get_by_role("dialog")).to_contain_text("Next and previous prompt")


def test_no_text_of_a_session_acts(page):
    def check():
        wait_until_filled(page)
        assert page.locator("img, u, body script, [href^=javascript]").count() == 0
        assert page.locator(".prose a:not([href^=https])").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 800

    page.goto("session/hostile")
    folded = page.locator("[aria-expanded=false]")
    for left in reversed(range(folded.count())):
        folded.first.click()
        expect(folded).to_have_count(left)
    for place in (".said", ".prose", ".result", ".diff .file", ".diff .added", ".entry-hook pre"):
        expect(page.locator(place).filter(has_text=MARKUP).first).to_be_visible()
    check()
    for each in ("calls", "failed", "prompts", "hooks", "parts", "requests", "request:4"):
        page.goto(f"session/hostile?pick={each}")
        check()
    page.goto("details/hostile")
    check()


def test_a_wrong_address_is_explained(app):
    for query in ("pick=x", "pick=part:x", "pick=signal:qqqq", "pick=calls&rows=0"):
        assert app.get(f"session/long?{query}")[0] in (400, 404)
    assert "No such request" in app.get("session/long?pick=request:9999")[1]
    assert "no longer" in app.get("parts/entries/long?way=from&at=x")[1]


def test_a_page_opened_on_a_hook_alone_gets_what_the_log_puts_before_it(browser, home):
    story = Story("early", at=time.time() - 20).prompt("Feed it").reply("On it").bash("feed")
    logs, story.logs = story.logs, {"": []}
    story.spool(home)
    with serving(home) as app, using(browser, app) as (page, trouble):
        ask(home, "show", "early")  # The app opens even if the daemon has not caught up.
        page.goto("session/early")
        expect(page.locator("article")).to_have_count(1)
        story.logs = logs
        write(home, story)
        expect(page.locator(".entry-reply")).to_contain_text("On it")
        assert trouble == []


@pytest.mark.clients
def test_it_follows_the_real_client_and_never_moves_a_reader(browser, home):
    home.run("install")
    tall = "\n\n".join(f"Line {number}" for number in range(35))
    gates = [step(say(tall), tool("Bash", command=f"{waits_for(n)} # {n}")) for n in ("aa", "bb")]
    model = Model([*gates, step(say("It ran"))])
    with serving(home) as app, using(browser, app) as (page, trouble):
        page.goto("./")
        with home.claude_in_terminal(model) as terminal:
            terminal.submit("Run it")
            page.locator(".running.waiting h2 a").click()
            expect(page.locator("#live")).to_have_text("waiting")
            terminal.answer("Do you want to proceed")
            (home.project / "aa").touch()
            expect(page.locator(".entry-reply")).to_have_count(2)
            expect(page.locator(".entry-call").nth(1)).to_be_in_viewport()
            page.keyboard.press("g")
            expect(page.locator("article:focus")).to_have_count(1)
            place = top_entry(page)
            terminal.answer("Do you want to proceed")
            (home.project / "bb").touch()
            expect(page.locator("#reader")).to_contain_text("It ran")
            expect(page.locator("a.cost").last).to_contain_text("$")
            expect(page.locator("#chart [data-turns]")).to_have_attribute("data-turns", "3")
            assert top_entry(page) == place
            expect(page.locator(".entry-call")).to_have_count(2)
        assert trouble == []
