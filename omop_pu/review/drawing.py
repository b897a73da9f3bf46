"""Draws a wave of charts, and adds it to the key."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from omop_pu.core.errors import InputError, suggest
from omop_pu.estimation.inputs import Flags, Floats
from omop_pu.prevalence.analysis import Analysis
from omop_pu.prevalence.evidence import undrawn_sample, with_groups
from omop_pu.prevalence.sample import Draw, Sample
from omop_pu.review.consensus import Opinions, opinions_of
from omop_pu.review.key import SampleKey, Wave, read_bands
from omop_pu.review.roster import Roster
from omop_pu.review.sheets import question
from omop_pu.review.store import all_readings
from omop_pu.study.groups import SIGNAL, factor_of, factors_of, with_prefix
from omop_pu.tables.table import column_key, plain, quoted

SMALLEST_WAVE = 20
DEFAULT_OVERLAP = 0.2


def checked_wave(
    size: int,
    seed: int,
    strata: Sequence[str],
    names: list[str],
    overlap: float | None,
    xlsx: bool,
    condition: str | None,
    redcap: bool,
) -> Wave:
    """Check what is asked of a wave. `names` are those of the reviewers who share it."""
    if seed < 0:
        raise InputError("The seed must be a whole number from 0 up.")
    if overlap is None:
        overlap = DEFAULT_OVERLAP if len(names) > 1 else 0
    if not 0 <= overlap <= 1:
        raise InputError("The overlap is the share of charts read twice: give 0 to 1, such as 0.2.")
    if overlap and len(names) < 2:
        raise InputError("Charts can be read twice only by two or more reviewers. Name them.")
    if len(names) > size > 0:
        raise InputError("There are more reviewers than charts. Draw more charts.")
    return Wave(
        size=size,
        seed=seed,
        strata=[strata] if isinstance(strata, str) else list(strata),
        reviewers=names,
        overlap=overlap,
        xlsx=xlsx,
        condition=condition,
        redcap=redcap,
    )


def sample_of(home: Path, key: SampleKey, analysis: Analysis, roster: Roster) -> Sample:
    """Everybody keeps the band and favour that they had when a wave was first drawn among them."""
    persons = roster.persons
    if not key.waves:
        return undrawn_sample(analysis, persons)
    stored = read_bands(home)
    places = stored.index.get_indexer(roster.ids)
    bands = stored["band"].to_numpy()[places]
    risks = np.zeros(stored["band"].max() + 1)
    risks[stored["band"]] = stored["risk"]
    # Earlier releases drew with equal chances within a band.
    favour = stored["favour"].fillna(1).to_numpy()[places] if "favour" in stored else None
    if (new := places < 0).any():
        joined = undrawn_sample(analysis, persons[new])
        bands[new] = len(risks) + joined.bands
        risks = np.r_[risks, joined.risks]
        if favour is not None:
            favour[new] = 1 if joined.favour is None else joined.favour
    rows = roster.names.get_indexer(list(key.charts.values()))
    ends = np.cumsum([wave.size for wave in key.waves])
    waves = [
        Draw(int((own >= 0).sum()), _eligible(wave, analysis, persons))
        for wave, own in zip(key.waves, np.split(rows, ends[:-1]), strict=True)
    ]
    sample = Sample(bands, risks, rows[rows >= 0], key.first_bands, favour, waves=waves)
    return with_groups(sample, analysis, persons)


def _eligible(wave: Wave, analysis: Analysis, persons: pd.DataFrame) -> Flags | None:
    """Tell among whom an earlier wave was drawn, or give None for everybody."""
    if not wave.strata:
        return None
    try:
        return _members(wave.strata, analysis, persons)
    except InputError:
        # It came from a study with other groups, and so has no place in a design-based estimate.
        return np.zeros(len(persons), dtype=bool)


def verdicts_of(home: Path, key: SampleKey, roster: Roster) -> Floats:
    """1, 0 or NaN for each of the sample's rows."""
    opinions = opinions_of(all_readings(home))
    drawn = key.present(roster).values()
    return np.array([opinions.get(each, Opinions()).verdict for each in drawn], dtype=float)


def with_wave(
    home: Path, key: SampleKey, wave: Wave, analysis: Analysis, roster: Roster
) -> tuple[SampleKey, Sample]:
    persons = roster.persons
    eligible = _members(wave.strata, analysis, persons) if wave.strata else None
    if wave.strata and not key.waves:
        raise InputError(
            "The first wave must be drawn from everybody, or it could not stand for them. Draw "
            "one without a stratum, then a further wave for the stratum."
        )
    sample = sample_of(home, key, analysis, roster)
    signals = with_prefix(persons, SIGNAL)
    for name in (each for each in signals if key.waves and each not in key.signals):
        sample = sample.with_flagged_apart(
            persons["coded"].to_numpy(), signals[name].to_numpy(float)
        )
    left = int(sample.undrawn_among(eligible).sum())
    # The last few charts of a population or stratum may be drawn, however few they are.
    smallest = max(1, min(SMALLEST_WAVE, left)) if key.waves else SMALLEST_WAVE
    if not smallest <= wave.size <= left:
        raise InputError(
            f"The size must be at least {smallest}, and at most the number of persons who can "
            f"still be drawn ({left:,})."
        )
    sample = sample.with_wave(wave.size, wave.seed, verdicts_of(home, key, roster), eligible)
    ids = roster.names[sample.rows[-wave.size :]].tolist()
    # The tag tells this wave's sheet from any other's.
    tag = hashlib.sha256(repr([question(key, analysis.fitted), ids]).encode()).hexdigest()[:6]
    numbers = range(len(key.charts) + 1, len(key.charts) + wave.size + 1)
    charts = [f"chart-{tag}-{number:0{len(str(numbers[-1]))}}" for number in numbers]
    changes = {
        "charts": key.charts | dict(zip(charts, ids, strict=True)),
        "first_bands": key.first_bands or len(sample.risks),
        "signals": sorted({*key.signals, *signals}),
        "waves": [*key.waves, wave],
    }
    return key.model_copy(update=changes).with_traits(roster, ids), sample


def _members(strata: Sequence[str], analysis: Analysis, persons: pd.DataFrame) -> Flags:
    """Those in any named level of every named factor."""
    factors = factors_of(persons, analysis.assumed.strata.age_groups)
    names = {column_key(name): name for name in factors}
    if not names:
        raise InputError("This run has no strata. Estimate the table again with --by.")
    wanted: dict[str, list[str]] = defaultdict(list)
    for stratum in strata:
        given, equals, level = stratum.partition("=")
        if not equals:
            raise InputError(f"Write the stratum {quoted(stratum)} as FACTOR=LEVEL: sex=female.")
        if (name := factor_of(column_key(given))) not in names:
            raise InputError(f"The run has no factor {quoted(given)}. {suggest(name, names)}")
        levels = {plain(str(each)): each for each in factors[names[name]].dropna().unique()}
        if plain(level) not in levels:
            hint = suggest(plain(level), levels)
            raise InputError(f"Nobody's {name} is {quoted(level)}. {hint}")
        wanted[names[name]].append(levels[plain(level)])
    return np.asarray(factors[list(wanted)].isin(dict(wanted)).all(axis=1))
