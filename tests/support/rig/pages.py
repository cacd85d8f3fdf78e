"""Web pages on loopback, for a session to fetch."""

from ctxstats.core.loopback_server import Response, Server


class Pages(Server):
    """`Pages({"/guide": "<h1>Guide</h1>"})`. `fetched` lists the paths asked for, in order."""

    def __init__(self, pages):
        super().__init__()
        self.pages = dict(pages)
        self.fetched = []

    def respond(self, path, body):
        self.fetched.append(path)
        if path not in self.pages:
            return Response("text/plain", "Not found", 404)
        return Response("text/html; charset=utf-8", self.pages[path])
