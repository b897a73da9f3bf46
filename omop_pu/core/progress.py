"""How the library tells its caller about long steps."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the stage's name, the parts done and the parts in all."""


def silent(stage: str, done: int, total: int) -> None:
    """Ignore progress."""
