"""Sampling in two phases (Neyman, 1938): a language model reads many charts, and people a few.

The first phase draws the charts that are sent, by band. The second draws people's charts among
those, in strata of band and verdict. A sent person stands for w / c persons, where w is their
sampling weight and c their chance of being sent. So a chart's weight takes in both draws.
"""

from collections.abc import Container
from dataclasses import replace

import numpy as np

from omop_pu.estimation.inputs import Flags, Floats, Integers
from omop_pu.prevalence.bands import with_signal
from omop_pu.prevalence.sample import Draw, Sample, Screening
from omop_pu.prevalence.verdicts import Verdict

LEVELS = int(max(Verdict)) + 1


def further_sent(sample: Sample, sent: Integers, count: int, seed: int) -> Integers:
    """Draw `count` persons for the first phase, beyond those who are `sent` already."""
    first_phase = replace(sample, rows=sent, waves=(), screening=None)
    return first_phase.with_wave(count, seed).rows[len(sent) :]


def screened(
    sample: Sample,
    coded: Flags,
    sent: Integers,
    verdicts: Integers,
    later_waves: Container[int] = (),
) -> Sample:
    """Give a sample its first phase. `verdicts` has one for each of the `sent`.

    Those include all its charts. The `later_waves`, numbered from 1, were drawn among the sent.
    """
    levels = np.full(len(coded), Verdict.UNKNOWN, dtype=np.int8)
    levels[sent] = verdicts
    weights = _weights(sample, sent, later_waves)

    # Nobody was sent from the bands of persons who joined later, so these stand for themselves.
    is_apart = ~np.isin(sample.bands, sample.bands[sent])
    levels[is_apart] = Verdict.APART
    weights[is_apart] = 1 if sample.weights is None else sample.weights[is_apart]

    bands = sample.bands.astype(np.int64)
    kinds, strata = np.unique((bands * LEVELS + levels)[weights > 0], return_inverse=True)
    every = np.zeros(len(coded), dtype=np.int16)
    every[weights > 0] = strata
    sizes = np.bincount(every, weights)
    risks = with_signal(sample.risks[bands], coded, as_signal(levels))
    of_strata = kinds // LEVELS
    second_phase = Sample(
        bands=every,
        risks=np.bincount(every, weights * risks) / sizes,
        rows=np.empty(0, dtype=np.int64),
        favour=_favour(sample, weights),
        weights=weights,
        groups=sample.groups,
        floor_shares=sample.floors(1)[of_strata] * sizes / sample.sizes[of_strata],
    )
    return replace(sample, screening=Screening(levels, second_phase))


def as_signal(verdicts: Integers) -> Floats:
    """Give 1 for a yes, 0 for a no, and NaN for all else."""
    return np.where(np.isin(verdicts, [Verdict.NO, Verdict.YES]), verdicts, np.nan)


def _weights(sample: Sample, sent: Integers, later_waves: Container[int]) -> Floats:
    """Give the persons for whom each of the sent stands, so that each band keeps its size."""
    # Waves among everybody add up to one draw. Only those from a group change a chance.
    targeted = []
    rows = []
    start = 0
    for number, wave in enumerate(sample.waves, 1):
        if wave.eligible is not None and number not in later_waves:
            rows.append(sample.rows[start : start + wave.size])
            targeted.append(Draw(len(rows[-1]), wave.eligible))
        start += wave.size
    rows.append(sent[~np.isin(sent, np.concatenate([*rows, []]))])
    waves = [*targeted, Draw(len(rows[-1]))]
    first_phase = replace(sample, rows=np.concatenate(rows), waves=waves, screening=None)
    chances = first_phase.chances(np.ones(len(sent), dtype=bool))

    weights = np.zeros(len(sample.bands))
    weights[first_phase.rows] = 1 / chances.clip(1e-12)
    if sample.weights is not None:
        weights *= sample.weights
    totals = np.bincount(sample.bands, weights, len(sample.risks))
    return weights * (sample.sizes / totals.clip(1e-12))[sample.bands]


def _favour(sample: Sample, weights: Floats) -> Floats | None:
    """Give the second phase what the first left of each person's favour, as when all were sent."""
    if sample.favour is None:
        return None
    own = 1 if sample.weights is None else sample.weights
    return sample.favour * weights / own
