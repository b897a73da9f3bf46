"""Which code computes the numbers. Dask workers are asked too, so this imports nothing heavy."""

import hashlib
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from omop_pu.core.files import sql_files

FITTING = ("omop-pu", "numpy", "scipy", "scikit-learn", "xgboost", "xgboost-cpu")
EXTRACTING = ("pandas", "sqlglot", "duckdb")


@cache
def software(packages: tuple[str, ...] = FITTING + EXTRACTING) -> dict[str, str]:
    found = {}
    for name in packages:
        try:
            found[name.removesuffix("-cpu")] = version(name)
        except PackageNotFoundError:
            found.setdefault(name.removesuffix("-cpu"), "absent")
    return found | {"omop-pu's code": _code_digest()}


def _code_digest() -> str:
    """A checkout changes while its version number stays."""
    sources = (*Path(__file__).parents[2].rglob("*.py"), *sql_files().values())
    texts = (source.read_text(encoding="utf-8") for source in sources)
    # A wheel holds the empty sql/__init__.py inside the package, and a checkout beside it.
    digests = [hashlib.sha256(text.encode()).digest() for text in texts if text]
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:16]
