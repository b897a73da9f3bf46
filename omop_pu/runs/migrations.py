"""Brings the results that an earlier release stored up to today's shape, as they are read."""

import json
import re
from pathlib import Path
from typing import Any

from omop_pu.estimation import METHODS
from omop_pu.results.warnings import AS_STORED, VARIANT

# Release 15a5326 stored only words. These find the parts of them that disclosure may withhold.
_PARTS = {
    "label_leak": r"(?P<opening>Nearly only coded persons have )(?P<features>.*)"
    r"(?P<middle>\. If that follows .*)(?P<estimates> Without it the estimate is [\d.]+%\.)"
    r"(?P<closing>.*)",
    "methods_disagree": r"(?P<opening>.*?)(?P<estimates>: .* against the headline's [\d.]+%)"
    r"(?P<closing>.*)",
}


def migrated(results: Any) -> Any:
    """`results` is the content of results.json, and is changed in place."""
    leak = results.get("leak") or {}
    for holder in (results, *results.get("strata", [])):
        for warning in holder.get("warnings", []):
            if "values" not in warning:
                warning["values"] = _values(warning, leak.get("features", []))
        if "from_records" not in (prevalence := holder.get("prevalence", {})):
            prevalence["from_records"] = prevalence.get("corrected")
    for name, method in results.get("methods", {}).items():
        if name in METHODS and "display_name" not in method:
            method.update(display_name=METHODS[name].display_name, citation=METHODS[name].citation)
    return results


def shared_minimum(folder: Path) -> int:
    """Release 15a5326 recorded a raised minimum cell count in the shared results alone."""
    try:
        return int(json.loads((folder / "share/results.json").read_bytes())["min_cell_count"])
    except (OSError, ValueError, KeyError, TypeError):
        return 0


def _values(warning: dict[str, str], leaking: list[str]) -> dict[str, Any]:
    found = re.fullmatch(_PARTS.get(warning["code"], "(?P<opening>.*)"), warning["message"], re.S)
    if not found:
        return {}
    values: dict[str, Any] = found.groupdict()
    if names := values.get("features"):
        values["features"] = leaking if "; ".join(leaking) == names else [names]
    return values | {VARIANT: AS_STORED}
