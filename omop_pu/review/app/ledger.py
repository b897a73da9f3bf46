"""What every server of one review must agree on: who has signed up, and who holds which chart."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from omop_pu.core.errors import SystemFailure
from omop_pu.review.store import WAIT_SECONDS

LEDGER = "page.sqlite"
_TABLES = (
    "claims (chart, is_ruling, reviewer, until, UNIQUE (chart, is_ruling, reviewer))",
    "reviewers (reviewer UNIQUE, name, passphrase_hash)",
    "settings (name UNIQUE, value)",
)


@contextmanager
def ledger(home: Path) -> Iterator[sqlite3.Connection]:
    """Open the ledger for one thread of one server at a time."""
    try:
        with closing(sqlite3.connect(home / LEDGER, WAIT_SECONDS)) as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            for table in _TABLES:
                connection.execute(f"CREATE TABLE IF NOT EXISTS {table}")
            yield connection
    except sqlite3.Error as error:
        raise SystemFailure(
            f"Cannot use {home / LEDGER}: {error}. Check the disk and your rights to the file. It "
            "holds no answers, and may be deleted: reviewers then choose new passphrases."
        ) from None


def setting(home: Path, name: str, default: str) -> str:
    """Read a setting. The first reading stores the default."""
    with ledger(home) as connection:
        connection.execute("INSERT OR IGNORE INTO settings VALUES (?, ?)", (name, default))
        found = connection.execute("SELECT value FROM settings WHERE name = ?", (name,))
        return str(found.fetchone()[0])


def change_setting(home: Path, name: str, value: str) -> None:
    with ledger(home) as connection:
        connection.execute("REPLACE INTO settings VALUES (?, ?)", (name, value))
