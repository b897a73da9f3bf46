"""One command at a time in a run folder. The system frees the lock when its process ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from omop_pu.core.errors import InputError
from omop_pu.core.files import file_errors, is_partial
from omop_pu.runs.manifest import LOCK, read_manifest


def take_lock(folder: Path) -> BaseFileLock:
    """Also clears away what a killed command was writing."""
    lock = FileLock(folder / LOCK, blocking=False, thread_local=False)
    with file_errors(folder):
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"{folder} is in use by another omop-pu command. "
                "Wait until that ends, or choose another folder."
            ) from None
        for part in ("private", "share"):
            for path in filter(is_partial, list((folder / part).rglob(".*.partial"))):
                path.unlink()
    return lock


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """For a folder that a run has made."""
    with file_errors(folder):
        if not (folder / LOCK).exists():
            read_manifest(folder)  # Any other folder is refused before a lock file is put in it.
    lock = take_lock(folder)
    try:
        yield
    finally:
        lock.release()
