"""Changes a run folder safely: one command at a time, and never old files beside new ones."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import BaseModel

from omop_pu.core.errors import InputError, OmopPuError
from omop_pu.core.files import (
    Content,
    file_errors,
    is_partial,
    partial_path,
    write_atomically,
    write_to_disk,
)
from omop_pu.core.stored import json_text, read_stored
from omop_pu.runs.manifest import (
    FOLDER_FORMAT,
    LOCK,
    MANIFEST,
    MATRIX,
    RESULTS,
    RESULTS_EXPORT,
    STORE,
    Manifest,
    checksum_of,
    read_manifest,
)

# Each vouches for the files before it, so it is the last to come and the first to go.
_COMPLETION_MARKERS = (RESULTS, RESULTS_EXPORT, "share/report.html", "share/results.json")
JOURNAL = "private/publishing.json"


class Journal(BaseModel):
    moves: dict[str, str]
    """For each new file, where it waits."""
    gone: set[str]


def publish(
    folder: Path,
    manifest: Manifest,
    files: Mapping[str, Content | Path],
    outdated: Iterable[str] = (),
) -> None:
    """Put `files` into the folder, and remove the `outdated` ones.

    A `Path` is a whole file inside the folder, which is moved. Everything is written before
    anything is removed, so a full disk leaves the old result as it was. So does a file that
    cannot be replaced, as on Windows while Excel has it open. If the command is killed after
    that, the next one finishes the exchange.
    """
    old = {*outdated, *(name for name in manifest.files if name in files)}
    with file_errors(folder):
        try:
            written = {
                name: _written(folder, name, files[name]) for name in sorted(files, key=_arrival)
            }
            manifest = _with_files(manifest, written, old)
            sources = {MANIFEST: _written(folder, MANIFEST, json_text(manifest))} | written
            outgoing = [
                path
                for name in sorted(old, key=_arrival, reverse=True)
                if (path := folder / name) != sources.get(name)
                and (name in sources or _is_inside(path, folder))
            ]
            moves = {name: path.relative_to(folder).as_posix() for name, path in sources.items()}
            journal = Journal(moves=moves, gone=old - sources.keys())
            write_atomically(folder / JOURNAL, json_text(journal))
            _set_aside(folder, outgoing, [folder / name for name in sources])
            _finish(folder)
        finally:
            if not (folder / JOURNAL).exists():
                _clear(folder)


def _written(folder: Path, name: str, content: Content | Path) -> Path:
    """Write a new file under a temporary name, and give that."""
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Path):
        return content
    path = partial_path(folder / name)
    write_to_disk(path, content)
    return path


def _with_files(manifest: Manifest, written: Mapping[str, Path], old: set[str]) -> Manifest:
    """List the written files in place of the old ones, with the checksums of the store's."""
    checksums = {name: each for name, each in manifest.checksums.items() if name not in old}
    for name, path in written.items():
        if name.startswith(STORE) or name == MATRIX:
            checksums[name] = checksum_of(path)
    changes = {
        "files": sorted({*manifest.files} - old | {*written}),
        "checksums": dict(sorted(checksums.items())),
        "format_version": FOLDER_FORMAT if RESULTS in written else manifest.format_version,
    }
    return manifest.model_copy(update=changes)


def _set_aside(folder: Path, outgoing: list[Path], incoming: list[Path]) -> None:
    """The old files are only set aside until it is certain that every one can go."""
    aside = {path: partial_path(path.with_name(f"{path.name}.old")) for path in outgoing}
    moved = []
    try:
        # A rename to itself changes nothing, but fails where a replacement would.
        for path in filter(os.path.lexists, dict.fromkeys([*outgoing, *incoming])):
            with file_errors(path):
                path.replace(aside.get(path, path))
            moved.append(path)
    except OmopPuError:
        for path in reversed(moved):
            aside.get(path, path).replace(path)
        (folder / JOURNAL).unlink()
        raise


def _finish(folder: Path) -> None:
    """Does what is left of the journal. It may be another person's, so it stays in the folder."""
    journal = read_stored(Journal, folder / JOURNAL)
    for name in journal.gone:
        if _is_inside(folder / name, folder):
            (folder / name).unlink(missing_ok=True)
    for name, source in journal.moves.items():
        plain = not any(Path(x).is_absolute() or ".." in Path(x).parts for x in (name, source))
        if plain and (folder / source).exists():
            (folder / source).replace(folder / name)
    (folder / JOURNAL).unlink()


def _clear(folder: Path) -> None:
    for part in ("private", "share"):
        for path in filter(is_partial, list((folder / part).rglob(".*.partial"))):
            path.unlink()


def _arrival(name: str) -> tuple[bool, int, str]:
    return (
        name.startswith("share/"),
        _COMPLETION_MARKERS.index(name) if name in _COMPLETION_MARKERS else -1,
        name,
    )


def _is_inside(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())


def take_lock(folder: Path) -> BaseFileLock:
    """Also finishes what a killed command had written whole, and clears away the rest."""
    lock = FileLock(folder / LOCK, blocking=False, thread_local=False)
    with file_errors(folder):
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"{folder} is in use by another omop-pu command. "
                "Wait until that ends, or choose another folder."
            ) from None
        # A copy or a zip may have lost the mode. Only the owner can set it, and not on every drive.
        with suppress(OSError):
            (folder / "private").chmod(0o700)
        if (folder / JOURNAL).exists():
            _finish(folder)
        _clear(folder)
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
