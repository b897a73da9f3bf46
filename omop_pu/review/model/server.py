"""Asks a server with OpenAI's chat protocol about one chart.

The HTTP client is a plain one, since OpenAI's own follows redirects and takes proxies and further
headers from the environment. Nothing that a server says of an error is repeated, as it may hold
the key or the chart.
"""

import ssl
import time
from enum import Enum, auto
from http import HTTPStatus
from typing import Any, NamedTuple

import httpx2
from pydantic import BaseModel, Field

from omop_pu.core.errors import SystemFailure
from omop_pu.review.model.address import KEY_VARIABLE, key_header
from omop_pu.review.model.prompt import Messages
from omop_pu.review.model.replies import SCHEMA, Reply, reply_in

LONGEST_REPLY = 1_000_000
"""In bytes."""
PAUSE_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 60.0
OPTIONS = {
    "temperature": 0,
    "max_tokens": 2_000,
    "response_format": {
        "type": "json_schema",
        "json_schema": {"name": "verdict", "strict": True, "schema": SCHEMA},
    },
}
MALFORMED = "the reply was malformed"
REMEDIES = {
    HTTPStatus.UNAUTHORIZED: f"Put the server's key in the environment, as {KEY_VARIABLE}.",
    HTTPStatus.NOT_FOUND: "Check the model's name, and the address, which usually ends in /v1.",
}


class Cause(Enum):
    PASSING = auto()
    """The server is busy, so the same request may work after a pause."""
    REQUEST = auto()
    """The server may not know one of the options."""
    REPLY = auto()
    ADDRESS = auto()
    """No chart can be read there."""


class Failure(Exception):
    """A request that gave no verdict."""

    def __init__(self, cause: Cause, words: str, pause: float | None = None) -> None:
        super().__init__(words)
        self.cause = cause
        self.pause = PAUSE_SECONDS if pause is None else pause


class Outcome(NamedTuple):
    reply: Reply | None
    tokens: int = 0
    why_not: str = ""


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int = Field(default=0, ge=0, lt=2**31)
    completion_tokens: int = Field(default=0, ge=0, lt=2**31)


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class Server:
    """One model at one address. Several threads may ask it at once."""

    def __init__(self, address: httpx2.URL, model: str, timeout: float) -> None:
        self._address = address
        self._model = model
        self._timeout = timeout
        self._options: dict[str, Any] = OPTIONS
        self._client = httpx2.Client(
            headers=key_header(),
            timeout=timeout,
            follow_redirects=False,
            trust_env=False,
            # Made apart, it still knows the certificates that SSL_CERT_FILE names.
            verify=httpx2.create_ssl_context(),
        )

    def close(self) -> None:
        self._client.close()

    def ask(self, messages: Messages) -> Outcome:
        """Try a chart twice. Where the server is not at fault, the retry has no options."""
        options = self._options
        try:
            return self._attempt(messages, options)
        except Failure as failure:
            first = failure
        if first.cause in (Cause.PASSING, Cause.ADDRESS):
            time.sleep(first.pause)
        else:
            options = {}
        try:
            outcome = self._attempt(messages, options)
        except Failure as failure:
            if failure.cause == Cause.ADDRESS:
                raise SystemFailure(str(failure)) from None
            return Outcome(None, why_not=str(failure))
        if first.cause == Cause.REQUEST:
            self._options = {}
        return outcome

    def _attempt(self, messages: Messages, options: dict[str, Any]) -> Outcome:
        body = self._post({"model": self._model, "messages": messages, **options})
        try:
            completion = _Completion.model_validate_json(body)
            choice = completion.choices[0]
            if choice.message.refusal or choice.finish_reason == "content_filter":
                raise Failure(Cause.REPLY, "the model refused")
            reply = reply_in(choice.message.content or "")
        except ValueError:
            raise Failure(Cause.REPLY, MALFORMED) from None
        usage = completion.usage or _Usage()
        return Outcome(reply, usage.prompt_tokens + usage.completion_tokens)

    def _post(self, request: dict[str, Any]) -> bytes:
        deadline = time.monotonic() + self._timeout
        try:
            with self._client.stream("POST", self._address, json=request) as response:
                _refuse_failed(response)
                return _body_of(response, deadline)
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise Failure(Cause.ADDRESS, self._unreachable(error)) from None
        except httpx2.TimeoutException:
            raise Failure(Cause.PASSING, "the server took too long") from None
        except httpx2.HTTPError:
            raise Failure(Cause.PASSING, "the connection broke") from None

    def _unreachable(self, error: Exception) -> str:
        place = self._address.netloc.decode()
        if ssl.SSLCertVerificationError.__name__ in repr(error) or "CERTIFICATE" in str(error):
            return (
                f"The certificate of {place} is not trusted. Have its authority installed on this "
                "computer, or name that authority's file in SSL_CERT_FILE."
            )
        return f"Cannot reach {place}. Check that the server runs, and its address and port."


def _refuse_failed(response: httpx2.Response) -> None:
    status = response.status_code
    if response.is_success:
        return
    if response.is_redirect:
        raise Failure(
            Cause.ADDRESS,
            "The server sends its requests on to another address, and records are never sent "
            "there. Give the address that answers by itself.",
        )
    words = f"the server answered with the status {status}"
    if status in REMEDIES:
        raise Failure(Cause.ADDRESS, f"{words.capitalize()}. {REMEDIES[HTTPStatus(status)]}")
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        raise Failure(Cause.PASSING, "the server's rate limit was reached", _pause(response))
    if response.is_server_error or status == HTTPStatus.REQUEST_TIMEOUT:
        raise Failure(Cause.PASSING, words, _pause(response))
    raise Failure(Cause.REQUEST, words)


def _pause(response: httpx2.Response) -> float | None:
    """Give the seconds for which the server asks to be left alone, within a limit."""
    asked = response.headers.get("Retry-After", "")
    return min(float(asked), LONGEST_PAUSE_SECONDS) if asked.isdecimal() else None


def _body_of(response: httpx2.Response, deadline: float) -> bytes:
    """Read a reply that is neither endless nor endlessly slow."""
    body = b""
    for part in response.iter_bytes():
        body += part
        if len(body) > LONGEST_REPLY:
            raise Failure(Cause.REPLY, MALFORMED)
        if time.monotonic() > deadline:
            raise httpx2.ReadTimeout("The reply took too long.")
    return body
