"""Each job of the web app, done by clicking and typing in Chromium."""

import re

import pytest
from live import waits_for
from playwright.sync_api import expect
from recording import ask, call_payload, fire, imported
from rig import Model, say, step, tool
from story import START, Story
from web_app import MARKUP, serving, using, wait_until_filled

MARCH = "spend?since=2026-03&until=2026-03"
# A label that shows only for a moment may be gone before a busy machine looks.
KEEP_NEXT_LABEL = """(button) => new MutationObserver(
    () => (button.dataset.nextLabel ??= button.textContent),
).observe(button, { childList: true })"""


def link(page, name):
    return page.get_by_role("link", name=name, exact=isinstance(name, str))


def listed(page):
    """Return each listed session's title and its last figure."""
    page.wait_for_url("**/sessions?*")
    rows = page.locator("tbody tr").all()
    return [(row.locator("th").inner_text(), row.locator(".value").inner_text()) for row in rows]


def test_now_gives_the_total_and_leads_to_a_session(page):
    page.goto("./")
    expect(page.locator("#history")).to_contain_text("in 8 sessions since Feb 2026")
    link(page, "Work on large").click()
    expect(page.locator("h1")).to_have_text("Work on large")
    expect(page.locator(".total")).to_have_text("$7.00")


def test_spend_compares_periods_and_each_bar_leads_to_its_sessions(page):
    page.goto("spend")
    page.get_by_label("From").fill("2026-03")
    page.get_by_label("to", exact=True).fill("2026-03")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text("1 Mar 2026 to 31 Mar 2026")
    page.wait_for_load_state()
    assert page.locator(".figures dd").all_inner_texts()[:3] == ["$10.00", "▲ $8.50", "2"]
    shop = page.get_by_role("listitem").filter(has=link(page, "shop"))
    expect(shop).to_contain_text("▲ $5.50 70% $7.00")
    large, small = "Work on large", "Work on small"
    for bar, sessions in {
        "haiku-4-5": [(small, "$3.00"), (large, "$1.00")],
        "blog": [(small, "$3.00")],
        "output": [(large, "$7.00"), (small, "$3.00")],
        re.compile("^shop · "): [(large, "$7.00")],
        "4 Mar 2026: $3.00": [(small, "$3.00")],
    }.items():
        link(page, bar).click()
        assert listed(page) == sessions
        page.go_back()
    page.get_by_label("Project").select_option(label="blog")
    expect(page.locator(".figures dd").first).to_have_text("$3.00")


def test_a_bar_of_the_period_before_alone_leads_to_that_period(page):
    page.goto("spend?since=2026-04&until=2026-04")
    link(page, "blog").click()
    assert listed(page) == [("Work on small", "$3.00")]


def test_the_printed_report_has_no_controls_and_no_secret(page, app):
    page.goto(MARCH)
    assert app.root.strip("/").encode() not in page.pdf()
    expect(link(page, "shop")).to_be_visible()
    page.emulate_media(media="print")
    expect(page.locator("h1")).to_be_visible()
    assert page.locator("nav:visible, button:visible, input:visible").count() == 0


def test_search_follows_the_keys_opens_at_the_hit_and_back_returns(page):
    page.goto("./")
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.wait_for_load_state()
    page.keyboard.type("walrus small")
    expect(page.locator(".hit mark")).to_have_text(["walrus", "small"])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.wait_for_url("**/session/small?at=*")
    page.go_back()
    # The session's page notes its place in the history, which can end `go_back` early.
    page.wait_for_url("**/search?*")
    expect(page.get_by_role("searchbox")).to_have_value("walrus small")
    page.get_by_label("Kind of text").select_option("command")
    expect(page.locator("#hits")).to_contain_text("Nothing found")
    page.go_back()
    expect(page.locator(".hit")).to_have_count(1)


def test_a_late_answer_does_not_replace_a_newer_one(page):
    held = []
    page.route("**/hits?q=walrus", lambda route: held.append(route))
    page.goto("search")
    with page.expect_request("**/hits?q=walrus"):
        page.get_by_role("searchbox").fill("walrus")
    with page.expect_event("requestfailed"):
        page.get_by_role("searchbox").fill("walrus february")
    expect(page.locator(".hit")).to_have_count(1)


def test_a_full_search_follows_a_quick_one_and_waits_while_a_hit_is_picked(browser, home):
    old = Story("old", live=False).prompt("walrus tusk")
    new = Story("new", live=False, at=START + 9_000).prompt()
    for number in range(1_010):
        new.reply(f"A tusk is what number {number} of the many has, as has each walrus.")
    imported(home, old)
    imported(home, new)
    with serving(home) as app, using(browser, app) as (page, trouble):
        best = page.locator(".hit").filter(has_text="walrus tusk")
        page.goto("search?q=walrus+tusk")
        expect(best).to_be_visible()
        held = []
        page.route("**full=1*", lambda route: held.append(route))
        with page.expect_request("**full=1*"):
            page.get_by_role("searchbox").fill("tusk walrus")
        page.keyboard.press("ArrowDown")
        held[0].continue_()
        expect(page.get_by_role("button", name="Show the best hits")).to_be_visible()
        expect(page.locator(".hit").first).to_be_focused()
        expect(best).to_have_count(0)
        page.keyboard.press("ArrowUp")
        expect(best).to_be_visible()
        assert trouble == []


def test_a_bill_leads_to_its_sessions_and_to_life_without_it(page):
    page.goto("./")
    link(page, "Plugins").click()
    expect(page.get_by_role("row").filter(has_text="tracker")).to_contain_text("never")
    link(page, "tracker").click()
    link(page, "All its sessions").click()
    assert len(listed(page)) == 3
    page.go_back()
    link(page, "What if you had run without it?").click()
    expect(page.get_by_role("checkbox", name="tracker")).to_be_checked()
    expect(page.locator("#answer")).to_contain_text("ctx-stats fix apply no-server:tracker")


def test_levers_redraw_the_cost_that_the_command_gives_and_back_undoes_them(page, app):
    page.goto("whatif?project=long")
    answer = page.locator("#answer")
    page.get_by_role("slider", name="Compact at").press("Home")
    expect(answer).to_contain_text("Compact at 70k tokens")
    [told] = ask(app.home, "whatif", "--project", "long", "--compact-at", "70k")["scenarios"]
    expect(answer.locator(".outcome")).to_contain_text(f"~${told['cost_usd']:.2f}")
    copy = answer.get_by_role("button", name="Copy").first
    copy.evaluate(KEEP_NEXT_LABEL)
    copy.click()
    expect(answer.locator("[data-next-label]")).to_have_attribute("data-next-label", "Copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith("ctx-stats fix apply compact-at:70k")
    page.get_by_role("radiogroup", name="Cache", exact=True).get_by_label("1h").check()
    page.get_by_label("Shrink results of").select_option("Read")
    expect(answer.locator("h2")).to_contain_text("a one-hour cache, Read results 50% smaller")
    page.go_back()
    expect(answer.locator("h2")).to_have_text("Compact at 70k tokens, a one-hour cache")
    link(page, "Read results 50% smaller").click()
    expect(answer.locator("h2")).to_have_text("Read results 50% smaller")
    page.goto("whatif?project=long&compact-at=1k")
    expect(answer).to_contain_text("too small to compact at")


def test_keys_and_the_theme(page):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    page.goto("sessions")
    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    for key in "t?":
        page.keyboard.press(key)
    expect(page.get_by_role("dialog")).to_contain_text("Next and previous row")
    for key in ("Escape", "j", "j", "j", "k"):
        page.keyboard.press(key)
    expect(page.locator("[data-row]").nth(1)).to_be_focused()
    page.keyboard.press("2")
    page.wait_for_url("**/spend")
    assert background() == light


def test_markup_stays_text_and_every_view_fits_800_pixels(page):
    page.goto("plugins")
    addresses = [each.get_attribute("href") for each in page.locator("[data-row]").all()]
    quoting = ["./", "spend", "sessions", "session/hostile", "search?q=alert", "whatif", "plugins"]
    for address in (*quoting, *addresses):
        page.goto(address)
        wait_until_filled(page)
        assert page.locator("img, u, body script, [href^=javascript]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 800, address
        assert address not in quoting[:5] or MARKUP in page.locator("main").text_content()


def test_an_empty_app_says_what_to_do_and_outlives_the_daemon(browser, home):
    with serving(home) as app, using(browser, app) as (page, trouble):
        for address in ("spend", "sessions", "plugins", "whatif", "search?q=x", "./"):
            page.goto(address)
            expect(page.locator(".empty")).to_contain_text("Nothing is recorded yet")
            expect(page.locator(".empty")).to_contain_text("ctx-stats import")
        home.run("install")
        home.run("daemon", "stop")
        expect(page.locator(".link")).to_have_text("no daemon")
        assert app.get("spend")[0] == 200
        home.run("daemon", "start")
        fire(home, call_payload(7))
        expect(page.locator(".running")).to_contain_text("echo 7")
        expect(page.locator(".link")).to_have_text("live")
        assert trouble == []
        app.process.terminate()
        expect(page.get_by_role("alert")).to_contain_text("The connection is lost")


def test_the_browser_is_given_a_private_file_that_leads_to_the_app(browser, home):
    opener = home.path / "browser"
    opener.write_text('#!/bin/sh\necho "$1"\n')
    opener.chmod(0o700)
    with serving(home, (), {"BROWSER": str(opener)}) as app, using(browser, app) as (page, _):
        given = app.process.stdout.readline().strip()
        assert app.root.strip("/") not in given
        [folder] = (home.path / "tmp").glob("ctx-stats-ui-*")
        assert (given, folder.stat().st_mode & 0o777) == ((folder / "open.html").as_uri(), 0o700)
        page.goto(given)
        expect(page.locator(".empty")).to_be_visible()
        link(page, "Spend").click()
        page.wait_for_url("**/spend*")
        page.go_back()
        expect(page.locator("h1")).to_have_text("No session is running")
        page.reload()
        expect(page.locator("h1")).to_have_text("No session is running")
    assert not folder.exists()


@pytest.mark.clients
def test_now_shows_the_real_client_wait_work_and_finish(browser, home):
    home.run("install")
    model = Model([step(tool("Bash", command=waits_for("go"))), step(say("It ran"))])
    with serving(home) as app, using(browser, app) as (page, trouble):
        page.goto("./")
        with home.claude_in_terminal(model) as terminal:
            terminal.submit("Run it")
            expect(page.locator("h1")).to_contain_text("1 waiting for you")
            expect(page.locator(".running.waiting")).to_contain_text("touch began")
            page.keyboard.press("j")
            terminal.answer("Do you want to proceed")
            expect(page.locator(".running.working")).to_be_visible()
            (home.project / "go").touch()
            expect(page.locator(".running")).to_contain_text("finished its turn")
            page.keyboard.press("Enter")
            expect(page.locator("#reader")).to_contain_text("It ran")
        assert trouble == []
