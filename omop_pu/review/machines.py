"""Tells a machine's verdicts from people's answers, as far as a file shows it."""

import re
from collections.abc import Collection

from omop_pu.core.errors import InputError

MODEL_COLUMNS = {"model", "model_id", "model_name", "model_version", "llm", "llm_model"}
# Claude and Gemma are people's names too, so these count only with a version.
_MODEL_NAME = re.compile(
    r"(?<![a-z])(llm|(chat)?gpt|llama|gemini|mistral|qwen|deepseek|language model)(?![a-z])"
    r"|(?<![a-z])(claude|gemma)[ _-]?(\d[._-]\d|\d[ _-]\w|opus|sonnet|haiku)"
)


def names_a_model(reviewer: str, filled_columns: Collection[str]) -> bool:
    """Tell whether a row names a model, as its reviewer or in a column of its own."""
    return bool(MODEL_COLUMNS.intersection(filled_columns) or _MODEL_NAME.search(reviewer))


def is_keepers_model(columns: Collection[str]) -> bool:
    """Tell whether the answers stand under isCase, where Keeper puts its language model's."""
    return "iscase" in columns and "case" not in columns and "is_case" not in columns


def machine_as_test() -> InputError:
    return InputError(
        "These verdicts are a machine's, since they stand under Keeper's isCase or their rows name "
        "a model. A machine's accuracy must be measured on your own charts, so it cannot be a "
        "test. Leave out --as-test, and they count as a signal."
    )
