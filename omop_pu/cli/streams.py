"""The one place where text leaves the program, and loses its secrets."""

import errno
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from omop_pu.core.errors import SystemFailure, secrets_in, without_known, without_secrets

# A shorter one is hidden only where an address has it, or ordinary words would go too.
UNLIKE_A_WORD = 9
# As after `head` has had enough. Windows gives the second.
READER_GONE = (errno.EPIPE, errno.EINVAL)


class _Filtered(io.RawIOBase):
    """Has no file number, so that no library can write past it."""

    def __init__(
        self, stream: io.TextIOWrapper, hide: Callable[[str], str], holds_results: bool
    ) -> None:
        self._stream = stream
        self._hide = hide
        self._holds_results = holds_results

    def write(self, data: Any) -> int:
        # The round trip gives back the same bytes, whatever their encoding.
        text = self._hide(bytes(data).decode(errors="surrogateescape"))
        try:
            self._stream.buffer.write(text.encode(errors="surrogateescape"))
            self._stream.buffer.flush()
        except OSError as error:
            self._discard_the_rest()
            if self._holds_results and error.errno not in READER_GONE:
                raise SystemFailure(
                    f"Cannot write the output: {error.strerror}. Check the disk and its free space."
                ) from None
        return len(data)

    def _discard_the_rest(self) -> None:
        """Let the command finish its work, and Python end without another failed write."""
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), self._stream.fileno())

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._stream.isatty()


@contextmanager
def streams_without_secrets() -> Iterator[None]:
    """Filter standard output and standard error, whoever writes to them."""
    given = secrets_in(*sys.argv[1:], os.environ.get("OMOP_PU_DB", ""))
    long = {each for each in given if len(each) >= UNLIKE_A_WORD}

    def in_results(text: str) -> str:
        # JSON and SQL must stay exact, so nothing is hidden for its looks alone.
        return without_known(text, given)

    def in_messages(text: str) -> str:
        return without_secrets(without_known(in_results(text), long, anywhere=True))

    with _filtered("stdout", in_results), _filtered("stderr", in_messages):
        yield


@contextmanager
def _filtered(name: str, hide: Callable[[str], str]) -> Iterator[None]:
    stream = own = getattr(sys, name)
    if isinstance(stream, io.TextIOWrapper):
        # A terminal that lacks a character shows its escape, rather than ending the command.
        sink: Any = _Filtered(stream, hide, holds_results=name == "stdout")
        own = io.TextIOWrapper(sink, stream.encoding, "backslashreplace", write_through=True)
        setattr(sys, name, own)
    try:
        yield
    finally:
        if getattr(sys, name) is own:
            setattr(sys, name, stream)
