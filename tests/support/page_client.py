"""Uses the review's pages over HTTP, as a browser would but without their scripts."""

import json
import re
from html import unescape
from http.client import HTTPMessage
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener


class Reply(NamedTuple):
    status: int
    path: str
    html: str
    headers: HTTPMessage

    @property
    def text(self):
        shown = re.sub(r"<script.*?</script>|<[^>]*>", " ", self.html, flags=re.S)
        return " ".join(unescape(shown).split())

    @property
    def person(self):
        found = re.search(r"<h1>Person (\S+)", self.html)
        return found and found[1]


class Visitor:
    def __init__(self, address, name=None, passphrase="open sesame"):
        self.origin = f"http://{urlsplit(address).netloc}"
        self.opener = build_opener(HTTPCookieProcessor(), ProxyHandler({}))
        self.landed = self.asks(address.removeprefix(self.origin))
        if name:
            self.landed = self.submits("/sign-in", name=name, passphrase=passphrase)

    def asks(self, path, body=None, **headers):
        headers = {name: x for name, x in ({"Origin": self.origin} | headers).items() if x}
        try:
            reply = self.opener.open(Request(self.origin + path, body, headers))
        except HTTPError as error:
            reply = error
        with reply:
            html = reply.read().decode(errors="replace")
            return Reply(reply.status, urlsplit(reply.url).path, html, reply.headers)

    def submits(self, path, **fields):
        return self.asks(path, urlencode(fields, doseq=True).encode(), Accept="text/html")

    def saves(self, path, answer, **fields):
        return self.asks(path, json.dumps({"answer": answer, "seconds": 60} | fields).encode())

    def reads_next(self, is_case):
        """Answers the next chart by its person's id, and gives the page that was dealt."""
        page = self.asks("/next")
        if page.person:
            assert self.saves(page.path, "yes" if is_case(page.person) else "no").status == 200
        return page
