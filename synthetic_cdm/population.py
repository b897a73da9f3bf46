"""The persons: demographics, use of care, who is a case, and the traits that cause records."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from synthetic_cdm.scenarios import Scenario

SUBTYPES = ("combat", "accident", "assault")
# Reversed for women. Coded at 25, 50 and 75%, these give 40% of men and 60% of women a code.
SUBTYPE_SHARES_OF_MEN = np.array([8, 5, 2]) / 15
QUIET_CASE_SHARE = 0.06


@dataclass(frozen=True)
class Population:
    # female, age (in 2018), case, severity, subtype, use, look_alike
    persons: pd.DataFrame
    # One column a trait: 0 for a person without it, about 1 for a typical person with it.
    traits: pd.DataFrame


def draw_population(size: int, scenario: Scenario, rng: np.random.Generator) -> Population:
    female = rng.random(size) < 0.5
    age = 18 + (72 * rng.beta(1.5, 2.2, size)).astype(int)
    relative_risk = 1 + 0.15 * scenario.association * np.where(female, 1, -1)
    exposure = {}
    if scenario.exposure_risk_ratio:
        exposure["exposed"] = _draw_exposure(female, age, scenario, rng)
        relative_risk *= np.where(exposure["exposed"], scenario.exposure_risk_ratio, 1)
    case = rng.random(size) < scenario.prevalence * relative_risk
    severity = rng.normal(size=size)
    subtype = _draw_subtype(female, rng)
    quiet = rng.random(size) < QUIET_CASE_SHARE
    # How much of the disease reaches the record: 0 for non-cases, about 1 for a typical case.
    shown = case * np.where(quiet, 0.05, 1.0) * np.exp(0.6 * np.minimum(severity, 2.5))
    burden = scenario.association * np.sqrt(shown)
    use = 0.95 * rng.normal(size=size) + 0.015 * (age - 47) + 0.25 * burden

    traits = _draw_comorbidities(age, female, burden, rng)
    look_alike = (traits["depression"] > 0) | (traits["anxiety"] > 0)
    mood = 0.8 * traits["depression"] + 0.6 * traits["anxiety"] + 0.8 * traits["bipolar"]
    symptoms = scenario.signal * shown
    traits["mental_care"] = 0.02 + mood + 0.9 * symptoms
    # Non-cases have every one of the trauma records too, only seldom several together.
    background = 0.01 + 0.1 * mood
    traits["trauma"] = background + 2.2 * (1 - scenario.subtype_contrast) * symptoms
    for number, name in enumerate(SUBTYPES):
        own = 4.0 * scenario.subtype_contrast * symptoms * (subtype == number)
        traits[name] = 0.3 * background + own

    persons = pd.DataFrame(
        {
            "female": female,
            "age": age,
            "case": case,
            "severity": np.where(case, severity, np.nan),
            "subtype": pd.Categorical.from_codes(np.where(case, subtype, -1), pd.Index(SUBTYPES)),
            "use": use,
            "look_alike": look_alike & ~case,
            **exposure,
        }
    )
    return Population(persons, traits)


def _draw_exposure(
    female: np.ndarray, age: np.ndarray, scenario: Scenario, rng: np.random.Generator
) -> np.ndarray:
    if scenario.exposure_at_random:
        return rng.random(len(age)) < 0.5
    # Women and the old take the drug more often, so a crude ratio is confounded.
    return rng.logistic(size=len(age)) < -1.3 + 0.8 * female + 0.02 * (age - 47)


def _draw_subtype(female: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    as_for_men = rng.choice(len(SUBTYPES), len(female), p=SUBTYPE_SHARES_OF_MEN)
    return np.where(female, len(SUBTYPES) - 1 - as_for_men, as_for_men)


def _draw_comorbidities(
    age: np.ndarray, female: np.ndarray, burden: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    size = len(age)
    # One hidden liability makes the mental conditions cluster, in non-cases as well.
    distress = rng.normal(size=size) + 1.2 * burden
    decades = (age - 47) / 10
    log_odds = {
        "metabolic": -1.0 + 0.55 * decades,
        "respiratory": np.full(size, -2.3),
        "pain": -1.8 + 0.15 * decades + 0.4 * distress,
        "insomnia": -2.7 + 0.7 * distress,
        "substance": -2.9 + 0.7 * distress - 0.5 * female,
        "depression": -2.6 + 1.1 * distress + 0.4 * female,
        "anxiety": -2.8 + 1.1 * distress + 0.4 * female,
        "bipolar": -3.9 + 0.7 * distress,
    }
    traits = {"general": np.ones(size), "ageing": (age - 18) / 30}
    for name, odds in log_odds.items():
        traits[name] = (rng.logistic(size=size) < odds) * rng.gamma(4, 1 / 4, size)
    return pd.DataFrame(traits)
