"""A stand-in for a language model's server, and the real llama-server, both on the loopback."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import NamedTuple

import httpx2

from tests.support.postgres import free_port

TOKENS = {"prompt_tokens": 100, "completion_tokens": 7}


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict

    @property
    def chart(self):
        return "\n".join(self.body["messages"][-1]["content"].splitlines()[1:-3])


class Response(NamedTuple):
    status: int = 200
    body: str = ""
    headers: tuple = ()


def says(content, **message):
    choice = {"message": {"role": "assistant", "content": content, **message}}
    return Response(body=json.dumps({"choices": [choice], "usage": TOKENS}))


def verdict(case, evidence=""):
    return says(json.dumps({"evidence": evidence, "case": case}))


def looks_for(*phrases):
    """Makes a reader who says yes to a chart with one of these phrases, and quotes it."""

    def reader(request):
        found = [each for each in phrases if each in request.chart]
        return verdict("yes", found[0]) if found else verdict("no")

    return reader


class StandIn(ThreadingHTTPServer):
    request_queue_size = 100

    def __init__(self, behaviour):
        super().__init__(("127.0.0.1", 0), Handler)
        self.behaviour = behaviour
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, dict(self.headers), body)
        self.server.requests.append(request)
        response = self.server.behaviour(request)
        if response is None:
            self.close_connection = True
            return
        content = response.body.encode()
        self.send_response(response.status)
        for name, value in (*response.headers, ("Content-Length", len(content))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *parts):
        pass


@contextmanager
def stand_in(behaviour, tls=None):
    """`behaviour` gives the response to each request, or None to hang up."""
    with StandIn(behaviour) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.url = server.url.replace("http:", "https:")
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def llama_server(program, model, key):
    port = free_port()
    options = ["--host", "127.0.0.1", "--port", str(port), "--api-key", key, "--offline"]
    options += ["--ctx-size", "4096", "--parallel", "2", "--threads", "1"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([program, "--model", model, *options], **quiet) as server:
        try:
            while not _is_healthy(f"http://127.0.0.1:{port}/health"):
                assert server.poll() is None, "llama-server did not start."
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def _is_healthy(url):
    try:
        return httpx2.get(url, trust_env=False).is_success
    except httpx2.ConnectError:
        return False
