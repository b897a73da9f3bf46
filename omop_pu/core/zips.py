"""Reads single files from a zip that somebody sent, without unpacking it."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from omop_pu.core.errors import InputError
from omop_pu.core.files import file_errors


@contextmanager
def open_zip(path: Path) -> Iterator[ZipFile]:
    try:
        with file_errors(path), ZipFile(path) as archive:
            yield archive
    except (BadZipFile, zlib.error, EOFError, RuntimeError):
        raise InputError(
            f"{path} is damaged, has a password, or is no ordinary zip. Ask for it again."
        ) from None


def read_start(archive: ZipFile, name: str, length: int) -> bytes:
    """The first bytes of a file in the zip."""
    # Python bounds the memory of a partial read only for these two methods.
    if archive.getinfo(name).compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise BadZipFile
    with archive.open(name) as file:
        return file.read(length)


def read_member(archive: ZipFile, name: str, limit: int) -> bytes:
    """A whole file in the zip, which is refused if it has more bytes than the limit."""
    content = read_start(archive, name, limit + 1)
    if len(content) > limit:
        raise InputError(
            f"{name} in {archive.filename} is over the limit of {limit:,} bytes. Check that it is "
            "the right zip."
        )
    return content
