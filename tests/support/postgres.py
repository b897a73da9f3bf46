"""A throw-away PostgreSQL server on the loopback address."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from collections.abc import Callable
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg2

OWNER = "owner"
PASSWORD = "planted-0wner-secret"


def find_binaries():
    on_path = shutil.which("initdb")
    if on_path:
        return Path(on_path).parent
    # Debian keeps the server's programs off the PATH.
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return installed[-1].parent if installed else None


@dataclass(frozen=True)
class Server:
    port: int
    restart: Callable[..., None]
    """Drops every connection at once. The mode "immediate" makes it a crash."""

    def url(self, database, user=OWNER, password=PASSWORD):
        return f"postgresql://{user}:{password}@127.0.0.1:{self.port}/{database}"

    def execute(self, database, statement):
        with closing(psycopg2.connect(self.url(database))) as connection:
            connection.autocommit = True
            connection.cursor().execute(statement)

    def create_database(self):
        name = f"test_{uuid.uuid4().hex}"
        self.execute("postgres", f"CREATE DATABASE {name}")
        return name


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running_server(binaries):
    # PostgreSQL refuses to run as root.
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="omop-pu-pg-") as folder:
        data, password_file = Path(folder, "data"), Path(folder, "password")
        password_file.write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
            shutil.chown(password_file, user)

        def run(program, *arguments):
            command = [binaries / program, "-D", data, *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, capture_output=True)

        port = free_port()
        run("initdb", "-U", OWNER, "--pwfile", password_file, "-A", "scram-sha-256", "-E", "UTF8",
            "--locale=C", "--no-sync")  # fmt: skip
        options = f"-p {port} -h 127.0.0.1 -k {folder} -c fsync=off"
        control = ("pg_ctl", "-w", "-l", Path(folder, "log"), "-o", options)
        run(*control, "start")
        try:
            yield Server(port, lambda mode="fast": run(*control, "-m", mode, "restart"))
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")
