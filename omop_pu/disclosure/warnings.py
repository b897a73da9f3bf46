"""Takes out of the warnings what the results may not show."""

import re
from collections.abc import Sequence
from typing import Any

from omop_pu.core.notice import Notice
from omop_pu.results.models import Leak, Results

RARE_FEATURE = "a feature that too few persons have to be named (see private/results.json)"
# For results that do not record the carriers: the leak check asks for this many.
FEWEST_LEAK_CARRIERS = 20
_ESTIMATES = {
    "label_leak": r" Without it the estimate is [\d.]+%\.",
    "methods_disagree": r": .* against the headline's [\d.]+%",
}


def safe_warnings(shown: Results, leak: Leak | None, with_estimates: bool) -> dict[str, Any]:
    """Fields of the results. `leak` is as it was before anything was hidden."""
    names = leak.features if leak else []
    carriers = (leak.carriers if leak else []) or [FEWEST_LEAK_CARRIERS] * len(names)
    rare = [name for name, n in zip(names, carriers, strict=True) if n < shown.min_cell_count]

    def reworded(notices: Sequence[Notice]) -> list[Notice]:
        return [_reworded(notice, rare, with_estimates) for notice in notices]

    safe_names = [RARE_FEATURE if name in rare else name for name in names]
    return {
        "leak": shown.leak
        and shown.leak.model_copy(update={"features": safe_names, "carriers": []}),
        "warnings": reworded(shown.warnings),
        "strata": [
            row.model_copy(update={"warnings": reworded(row.warnings)}) for row in shown.strata
        ],
    }


def _reworded(notice: Notice, rare: Sequence[str], with_estimates: bool) -> Notice:
    message = notice.message
    if notice.code == "label_leak" and rare:
        names = "|".join(map(re.escape, sorted(rare, key=len, reverse=True)))
        message = re.sub(rf"(?:(?<=have )|(?<=; ))(?:{names})(?=[;.])", RARE_FEATURE, message)
    if notice.code in _ESTIMATES and not with_estimates:
        message = re.sub(_ESTIMATES[notice.code], "", message)
    return Notice(notice.code, message)
