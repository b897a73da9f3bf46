"""Ends a command promptly on Ctrl-C, even inside a database driver or a fit."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

EXIT_CODE = 130
GRACE_SECONDS = 2
SHOW_CURSOR = b"\x1b[?25h\n"


@contextmanager
def prompt_interrupts() -> Iterator[None]:
    in_charge = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not in_charge or threading.current_thread() is not threading.main_thread():
        yield
        return
    interrupted, report_unraisable = threading.Event(), sys.unraisablehook

    def interrupt(*_: Any) -> None:
        interrupted.set()
        raise KeyboardInterrupt

    def unraisable(details: Any) -> None:
        # A callback from C cannot raise, and the fit would go on with a step missing.
        if interrupted.is_set():
            _leave()
        report_unraisable(details)

    # Python runs no handler while a driver waits for a query, but it does write to this socket.
    heard, told = socket.socketpair()
    told.setblocking(False)
    threading.Thread(target=_leave_after_grace, args=(heard,), daemon=True).start()
    wakeup = signal.set_wakeup_fd(told.fileno())
    signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = unraisable
    try:
        yield
    finally:
        # Whatever is being raised: some drivers turn an interrupt into an error of their own.
        if interrupted.is_set():
            _leave()
        sys.unraisablehook = report_unraisable
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.set_wakeup_fd(wakeup)
        told.close()


def _leave_after_grace(heard: socket.socket) -> None:
    with heard:
        while number := heard.recv(1):
            if number[0] == signal.SIGINT:
                time.sleep(GRACE_SECONDS)
                _leave()


def _leave() -> NoReturn:
    """Without waiting for the fits that are still running in threads."""
    with suppress(OSError):
        message = b"Interrupted. `run` and `estimate` resume when given the same command again.\n"
        os.write(2, (SHOW_CURSOR if os.isatty(2) else b"") + message)
    os._exit(EXIT_CODE)
