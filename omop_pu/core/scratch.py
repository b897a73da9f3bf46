"""Temporary folders for person-level data, which must not outlive their command."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir, mkdtemp

from omop_pu.core.files import file_errors

PREFIX = "omop-pu-"
LOCK = "in-use.lock"
# Made once the lock is held. It tells our folders from a user's own of a like name.
MARK = ".omop-pu-scratch"

_in_use: set[Path] = set()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A new folder that only this user can enter."""
    from filelock import FileLock

    with file_errors(Path(gettempdir())):
        folder = Path(mkdtemp(prefix=PREFIX))
    _in_use.add(folder)
    lock = FileLock(folder / LOCK, thread_local=False)
    try:
        with file_errors(folder):
            lock.acquire()
            (folder / MARK).touch()
        yield folder
    finally:
        lock.release()
        shutil.rmtree(folder, ignore_errors=True)
        _in_use.discard(folder)


def remove_own_scratch() -> None:
    """For a process that ends without unwinding."""
    for folder in list(_in_use):
        shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned_scratch() -> None:
    """Remove what killed commands left. The system has freed their locks."""
    from filelock import FileLock

    for folder in set(Path(gettempdir()).glob(f"{PREFIX}*")) - _in_use:
        # Another user's folder cannot be entered, and a running command's lock times out.
        with suppress(OSError):
            if not folder.is_symlink() and (folder / MARK).exists():
                with FileLock(folder / LOCK, blocking=False):
                    pass
                shutil.rmtree(folder)
