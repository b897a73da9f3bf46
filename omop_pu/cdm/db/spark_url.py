"""Spark Connect's URLs, `sc://HOST:PORT/;NAME=VALUE;...`, which SQLAlchemy cannot read."""

import re
from urllib.parse import quote, unquote

import sqlalchemy

from omop_pu.core.errors import InputError

BACKEND = "sc"
DEFAULT_PORT = 15002
_URL = re.compile(
    r"sc://(?P<host>[\w.-]+|\[[0-9a-f:.]+\])(?::(?P<port>\d{1,5}))?"
    r"(?:/(?P<options>(?:;[\w.-]+=[^;\s]+)*);?)?",
    re.IGNORECASE | re.ASCII,
)


def parse_spark_url(text: str) -> sqlalchemy.URL:
    """The token becomes the password, which a URL hides when it is shown."""
    found = _URL.fullmatch(text)
    if not found or not 0 < (port := int(found["port"] or DEFAULT_PORT)) < 65536:
        raise InputError(
            "The Spark Connect URL is malformed. Write it as sc://HOST:PORT, with any options "
            "after a slash, as in sc://HOST:443/;token=TOKEN;use_ssl=true. Quote it in a shell, "
            "and name the schema with --cdm-schema."
        )
    pairs = (each.partition("=") for each in (found["options"] or "").split(";")[1:])
    # Spark sends an option that it does not know as a header, whose name must be in lower case.
    options = {name.lower(): unquote(value) for name, _, value in pairs}
    token = options.pop("token", None)
    return sqlalchemy.URL.create(BACKEND, None, token, found["host"], port, query=options)


def spark_remote(url: sqlalchemy.URL) -> str:
    """The address for Spark's client. It holds the token, so it must never be shown."""
    options = {**url.query, **({"token": url.password} if url.password else {})}
    written = "".join(f";{name}={quote(str(value), safe='')}" for name, value in options.items())
    return f"{BACKEND}://{url.host}:{url.port}/{written}"
