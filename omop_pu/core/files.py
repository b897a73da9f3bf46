"""Writes files whole or not at all, keeps private scratch folders, and finds the SQL files."""

import errno
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.resources import files
from itertools import chain, count
from pathlib import Path
from tempfile import gettempdir, mkdtemp
from typing import BinaryIO

from omop_pu.core.errors import InputError, SystemFailure

Content = str | bytes | Callable[[BinaryIO], object]
"""A file's content, or a function that streams it."""

WRONG_PATH = {
    errno.EEXIST,
    errno.EISDIR,
    errno.ENAMETOOLONG,
    errno.ENOENT,
    errno.ENOTDIR,
    errno.EROFS,
}

PREFIX = "omop-pu-"
LOCK = "in-use.lock"
# Made once the lock is held. It tells our folders from a user's own of a like name.
MARK = ".omop-pu-scratch"

_in_use: set[Path] = set()


@contextmanager
def file_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"Cannot use {path}: {error.strerror or error}."
        # Windows gives the same error for a file that another program has open.
        if error.errno == errno.EACCES:
            raise InputError(
                f"{cause} Check the path and your rights to it, and close it if it is open in "
                "another program, such as Excel."
            ) from None
        if error.errno in WRONG_PATH:
            raise InputError(f"{cause} Check the path and your rights to it.") from None
        raise SystemFailure(f"{cause} Check the disk and its free space.") from None


def partial_path(path: Path) -> Path:
    """The temporary name under which a file is written before it is renamed."""
    return path.with_name(f".{path.name}.{os.getpid()}.partial")


def is_partial(path: Path) -> bool:
    return re.fullmatch(r"\..+\.\d+\.partial", path.name) is not None


def write_to_disk(path: Path, content: Content) -> None:
    with path.open("wb") as file:
        if callable(content):
            content(file)
        else:
            file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())


def write_atomically(path: Path, content: Content) -> None:
    partial = partial_path(path)
    try:
        write_to_disk(partial, content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def free_path(path: Path) -> Path:
    """The path itself, or else the first with _2, _3 and so on that does not exist."""
    others = (path.with_stem(f"{path.stem}_{number}") for number in count(2))
    return next(each for each in chain([path], others) if not each.exists())


def numbered_paths(path: Path) -> list[Path]:
    """List the files that `free_path` may have named after this path."""
    name = re.compile(rf"{re.escape(path.stem)}(_\d+)?{re.escape(path.suffix)}")
    return sorted(each for each in path.parent.glob("*") if name.fullmatch(each.name))


def write_new_file(path: Path, content: Content) -> None:
    with file_errors(path):
        if path.exists():
            raise InputError(f"{path} exists already. Choose another name, or remove it.")
        write_atomically(path, content)


@cache
def sql_files() -> dict[str, Path]:
    """The files of sql/ by name, which no two of its folders share."""
    return {path.stem: path for path in Path(str(files("omop_pu.sql"))).rglob("*.sql")}


def sql_text(name: str) -> str:
    return sql_files()[name].read_text(encoding="utf-8")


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
