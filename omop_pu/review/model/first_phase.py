"""Joins a language model's verdicts to the sample of people's charts."""

from collections.abc import Mapping, Sequence

import numpy as np

from omop_pu.estimation.inputs import Floats
from omop_pu.prevalence.sample import Sample
from omop_pu.prevalence.screening import screened
from omop_pu.prevalence.verdicts import Verdict
from omop_pu.review.key import SampleKey
from omop_pu.review.model.store import ModelVerdict
from omop_pu.review.roster import Roster


def with_verdicts(
    sample: Sample, key: SampleKey, verdicts: Mapping[str, ModelVerdict], roster: Roster
) -> Sample:
    """Give the sample in two phases, if the verdicts count.

    The model reads in random order, so those whom it has not reached were simply not sent. Its
    verdicts wait until it has reached most of people's charts, unless those were drawn by them.
    """
    if not (key.first_phase and verdicts):
        return sample
    reached = sum(person in verdicts for person in key.charts.values())
    if 2 * reached < len(key.charts) and not key.first_phase.waves:
        return sample
    return _in_two_phases(sample, key, list(verdicts), verdicts, roster)


def among_the_sent(sample: Sample, key: SampleKey, roster: Roster) -> Sample:
    """Confine further charts to those that are sent, so that each has a verdict when these come."""
    return _in_two_phases(sample, key, key.for_the_model, {}, roster)


def weights_of_sent(sample: Sample, key: SampleKey, sent: Sequence[str], roster: Roster) -> Floats:
    """Give everybody the number of persons for whom they stand, if these are sent."""
    weights = _in_two_phases(sample, key, sent, {}, roster).last_phase.weights
    assert weights is not None
    return weights


def _in_two_phases(
    sample: Sample,
    key: SampleKey,
    sent: Sequence[str],
    verdicts: Mapping[str, ModelVerdict],
    roster: Roster,
) -> Sample:
    assert key.first_phase is not None
    persons = list(dict.fromkeys([*key.charts.values(), *sent]))
    levels = [Verdict[verdicts[x].said.name] if x in verdicts else Verdict.APART for x in persons]
    rows = roster.names.get_indexer(persons)
    inside = rows >= 0
    if not inside.any():
        return sample
    coded = roster.persons["coded"].to_numpy(dtype=bool)
    return screened(sample, coded, rows[inside], np.array(levels)[inside], key.first_phase.waves)
