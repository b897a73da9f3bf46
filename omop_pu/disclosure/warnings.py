"""Words each warning anew, from those of its values that may be shown."""

from collections.abc import Collection
from typing import Any

from omop_pu.core.notice import Notice
from omop_pu.results.classes import FEATURES, FREE, RATIO, SETTING
from omop_pu.results.models import Leak, Results
from omop_pu.results.warnings import VARIANT, worded, words_of

RARE_FEATURE = "a feature that too few persons have to be named (see private/results.json)"
# For results that do not record the carriers: the leak check asks for this many.
FEWEST_LEAK_CARRIERS = 20


def safe_warnings(shown: Results, leak: Leak | None, exact: bool) -> dict[str, Any]:
    """Fields of the results. `leak` is as it was before anything was hidden."""
    names = leak.features if leak else []
    carriers = (leak.carriers if leak else []) or [FEWEST_LEAK_CARRIERS] * len(names)
    common = [name for name, n in zip(names, carriers, strict=True) if n >= shown.min_cell_count]
    safe_names = [name if name in common else RARE_FEATURE for name in names]
    return {
        "leak": shown.leak
        and shown.leak.model_copy(update={"features": safe_names, "carriers": []}),
        "warnings": [shared_warning(each, common, exact) for each in shown.warnings],
        "strata": [
            row.model_copy(
                update={"warnings": [shared_warning(each, common, exact) for each in row.warnings]}
            )
            for row in shown.strata
        ],
    }


def shared_warning(warning: Notice, common: Collection[str], exact: bool) -> Notice:
    """`common` are the features that may be named, and `exact` is whether ratios may be shown."""
    classes = words_of(warning).classes | {VARIANT: FREE}

    def shown(name: str, value: Any) -> Any:
        if classes[name] is FEATURES:
            return [each if each in common else RARE_FEATURE for each in value]
        free = classes[name] in (FREE, SETTING) or (classes[name] is RATIO and exact)
        return value if free else None

    values = {name: shown(name, x) for name, x in warning.values.items() if name in classes}
    return worded(Notice(warning.code, values=values))
