"""Adds the results of a test or survey that the data already hold."""

import numpy as np
import pandas as pd
from scipy.stats import binom

from omop_pu.analysis.answers.calibrate import MIN_ANSWERS, Answers, calibrated, groupings
from omop_pu.analysis.settings import Assumptions
from omop_pu.core.notice import Notice
from omop_pu.results.models import Estimate, OddsPoint, Reference, Results
from omop_pu.results.warnings import notice
from omop_pu.validation import checks
from omop_pu.validation.answers.evidence import Instrument
from omop_pu.validation.answers.tested import Tested, model_testing, tested_evidence
from omop_pu.validation.checks import Check

MOST_OUT_OF_REACH = 0.1
ODDS_RATIOS = (0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.0)
PLAUSIBLE_ODDS_RATIO = 2.0


def with_reference(
    results: Results, persons: pd.DataFrame, assumed: Assumptions
) -> tuple[Results, pd.DataFrame]:
    """The persons' `reference` is 1, 0 or NaN. Their `testing_score` ranks who has one."""
    coded, values = persons["coded"].to_numpy(dtype=bool), persons["reference"].to_numpy(float)
    instrument, own = assumed.instrument, values[~coded]
    summary = Reference(
        tested=np.isfinite(own).sum(),
        positive=(own == 1).sum(),
        overrules_codes=assumed.overrules_codes,
        **vars(instrument),
    )

    def refused(warning: Notice) -> tuple[Results, pd.DataFrame]:
        changes = {"reference": summary, "warnings": [*results.warnings, warning]}
        return results.model_copy(update=changes), persons

    sides: dict[str, Tested] = {}
    testing, score = (
        persons[x].to_numpy() if x in persons else None for x in ("testing_score", "score")
    )
    for whose, members in (("unlabelled", ~coded), ("coded", coded))[: 1 + assumed.overrules_codes]:
        if np.isfinite(values[members]).sum() < MIN_ANSWERS:
            return refused(notice("reference_too_small", minimum=MIN_ANSWERS, whose=whose))
        sides[whose] = model_testing(
            members, values, testing, score, groupings(persons, assumed)[0]
        )
        if sides[whose].out_of_reach > MOST_OUT_OF_REACH:
            return refused(notice("untested_group", share=MOST_OUT_OF_REACH, whose=whose))

    evidence = tested_evidence(sides["unlabelled"], sides.get("coded"), instrument, assumed.ppv)
    found = evidence.tally.prevalence()
    assert found is not None

    def moved(prevalence: float, odds_ratio: float) -> float:
        shift = sum(x.shift(instrument, odds_ratio) * x.members.mean() for x in sides.values())
        floor = 0 if assumed.overrules_codes else min(prevalence, assumed.ppv * coded.mean())
        return float(np.clip(prevalence + shift, floor, 1))

    curve = [OddsPoint(odds_ratio=x, prevalence=moved(found.estimate, x)) for x in ODDS_RATIOS]
    summary = summary.model_copy(
        update={"prevalence": Estimate.model_validate(found), "curve": curve}
    )
    limits = moved(found.lower, PLAUSIBLE_ODDS_RATIO), moved(found.upper, 1 / PLAUSIBLE_ODDS_RATIO)
    passed = [
        Check("untested_group", "passed"),
        _instrument_check(own[np.isfinite(own)], instrument),
    ]
    results = results.model_copy(update={"reference": summary})
    return calibrated(results, persons, Answers("reference", evidence, limits, passed), assumed)


def _instrument_check(results: np.ndarray, instrument: Instrument) -> Check:
    """Non-cases alone give a share of 1 - specificity, and cases alone the sensitivity."""
    positive, tested = results.sum(), len(results)
    too_few = binom.cdf(positive, tested, 1 - instrument.specificity)
    too_many = binom.sf(positive - 1, tested, instrument.sensitivity)
    return checks.judged("instrument_doubtful", min(too_few, too_many) < 0.025)
