"""Puts a benchmark's tables on the screen and, if asked, into its docs page."""

import argparse
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from omop_pu.core.files import write_atomically

DOCS = Path(__file__).parent.parent / "docs"


def benchmark_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--update-docs", action="store_true", help="rewrite the page's tables")
    return parser


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---", *["--:"] * (len(headings) - 1)], *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines) + "\n"


def publish(page: str, tables: Mapping[str, str], update_docs: bool) -> None:
    """Prints every table. The page gets those it names, from `<!-- NAME -->` to `<!-- end -->`."""
    for name, table in tables.items():
        print(f"{name}\n\n{table}")
    if update_docs:
        text = re.sub(
            r"<!-- (\w+) -->\n.*?<!-- end -->",
            lambda found: f"<!-- {found[1]} -->\n{tables[found[1]]}<!-- end -->",
            (DOCS / page).read_text(encoding="utf-8"),
            flags=re.DOTALL,
        )
        write_atomically(DOCS / page, text)
