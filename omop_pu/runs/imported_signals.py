"""Puts the signals that a review's verdicts make among a run's persons and into its analysis.

The store of answers is their one source. Whatever a run has stored of them is replaced.
"""

from collections.abc import Mapping

import pandas as pd

from omop_pu.estimation.inputs import Floats
from omop_pu.prevalence.analysis import Analysis
from omop_pu.results.counts import Signal
from omop_pu.results.warnings import notice
from omop_pu.review.verdicts import SIGNAL_NAMES
from omop_pu.study.groups import SIGNAL

WARNING = "verdicts_are_a_signal"


def persons_with(signals: Mapping[str, Floats], persons: pd.DataFrame) -> pd.DataFrame:
    """Give the persons with a column for each of these signals, and for no earlier one."""
    earlier = [SIGNAL + name for name in SIGNAL_NAMES.values() if SIGNAL + name in persons]
    if not (earlier or signals):
        return persons
    columns = {SIGNAL + name: values for name, values in signals.items()}
    return persons.drop(columns=earlier).assign(**columns)


def analysis_with(
    signals: Mapping[str, Floats], analysis: Analysis, coded: pd.Series, has_charts: bool
) -> Analysis:
    """Give the analysis with these signals' counts, and the warning that says what they are."""
    fitted = analysis.fitted
    counts = {name: x for name, x in fitted.signals.items() if name not in SIGNAL_NAMES.values()}
    for name, values in signals.items():
        counts[name] = Signal.of(values, coded.to_numpy(dtype=bool))
    warnings = [each for each in fitted.warnings if each.code != WARNING]
    if signals:
        warnings.append(notice(f"{WARNING}.with_charts" if has_charts else WARNING))
    fitted = fitted.model_copy(update={"signals": counts, "warnings": warnings})
    return analysis.model_copy(update={"fitted": fitted})
