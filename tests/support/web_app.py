"""A running `ctx-stats ui`, and someone who uses it."""

import http.client
import subprocess
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

MARKUP = "\"'><img src=x><script>alert(1)</script><a href=javascript:alert(2)><u>{{7*7}}"


class App:
    def __init__(self, address, process=None):
        self.address, self.process = address, process
        parts = urlsplit(self.address)
        self.port, self.root = parts.port, parts.path

    @contextmanager
    def asking(self, path, method="GET", headers=None):
        """Yield the response to a path, which follows the secret unless it starts with `/`."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as link:
            link.request(method, path if path[:1] == "/" else self.root + path, None, headers or {})
            yield link.getresponse()

    def get(self, path, method="GET", headers=None):
        with self.asking(path, method, headers) as response:
            return response.status, response.read().decode()


@contextmanager
def serving(home, options=("--no-open",), env=None):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [home.command, "ui", *options]
    with subprocess.Popen(command, env=home.env | (env or {}), cwd=home.path, **pipes) as process:
        try:
            address = process.stdout.readline().strip()
            assert address, process.stderr.read()
            yield App(address, process)
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()


@contextmanager
def using(browser, app, **options):
    """Yield a page, and the list of its console's messages, errors and foreign requests."""
    context, trouble = browser.new_context(base_url=app.address, **options), []
    context.set_default_timeout(60_000)
    page = context.new_page()
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("request", lambda asked: asked.url.startswith(app.address) or trouble.append(asked.url))
    try:
        yield page, trouble
    finally:
        # Chromium can hang for good if a page is closed while a navigation commits.
        for each in context.pages:
            each.goto("about:blank")
        context.close()


def wait_until_filled(page):
    page.locator("[aria-busy]").first.wait_for(state="detached")
