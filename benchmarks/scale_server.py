"""The scale benchmark's own PostgreSQL server: data in the cache, and a private socket only."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.jobs import CACHE

DATA = CACHE.resolve() / "scale" / "postgresql"
# These only spare the load its log. What a query may use is as PostgreSQL ships.
_QUICK_LOADING = "-c wal_level=minimal -c max_wal_senders=0"


@contextmanager
def running_server() -> Iterator[None]:
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    programs = _programs()

    def run(program: str, *arguments: str | Path) -> None:
        command = [programs / program, "-D", DATA, *arguments]
        subprocess.run(command, user=user, cwd=DATA, check=True, stdout=subprocess.DEVNULL)

    DATA.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="omop-pu-scale-") as sockets:
        if user:
            shutil.chown(DATA, user)
            shutil.chown(sockets, user)
        if not (DATA / "PG_VERSION").exists():
            run("initdb", "-U", "owner", "-A", "trust", "-E", "UTF8", "--locale=C")
        options = f"-h '' -k {sockets} {_QUICK_LOADING}"
        run("pg_ctl", "-w", "-l", DATA / "log", "-o", options, "start")
        try:
            yield
        finally:
            run("pg_ctl", "-w", "-m", "fast", "stop")


def server_process_id() -> int:
    return int(_lock_file()[0])


def server_url(database: str) -> str:
    _, _, _, port, sockets, *_ = _lock_file()
    return f"postgresql://owner@/{database}?host={sockets}&port={port}"


def _lock_file() -> list[str]:
    return (DATA / "postmaster.pid").read_text().splitlines()


def _programs() -> Path:
    # Debian keeps the server's programs off the PATH.
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    if not found:
        raise SystemExit("PostgreSQL's server is not installed. Install it, or use --most 100000.")
    return Path(found).parent
