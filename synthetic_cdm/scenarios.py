"""The scenarios: how common the disease is, how plainly it shows, and who gets a code."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from synthetic_cdm import coding


@dataclass(frozen=True)
class Year:
    year: int
    prevalence: float
    # The share of the year's observed cases who get a code in it, at random.
    coded_share: float


@dataclass(frozen=True)
class Arms:
    # Of onset among the target drug's users, against the comparator's.
    rate_ratio: float
    # The share of the new cases who ever get a code, in the target's arm and the comparator's.
    detection: tuple[float, float]


@dataclass(frozen=True)
class Scenario:
    """How a simulated disease arises and is coded. `SCENARIOS` holds them by name.

    Attributes
    ----------
    description : str
        The scenario in one sentence.
    code_days : callable
        Draws each case's number of days with a code.
    prevalence : float
        The share of persons who are cases.
    signal : float
        Scales the records that the disease itself causes.
    association : float
        Scales how far cases differ from others in sex, use of care and comorbidity.
    subtype_contrast : float
        The share of a case's trauma records that are particular to its subtype.
    ruled_out_share : float
        The share of the coded who are look-alike non-cases.
    false_code_share : float
        The share of the coded who are non-cases, drawn by likeness to the cases and use of care.
    leak_share : float
        The share of the coded who get a procedure because they were coded.
    years : tuple of Year
        Where given, these take the place of `prevalence` and `code_days`.
    fault : str
        A fault of the database, as `synthetic_cdm.faults` names it.
    affected_share : float
        The share of the persons whom the fault affects, at random.
    tested_share : float
        The share of the persons who are given a questionnaire: see `synthetic_cdm.questionnaire`.
    exposure_risk_ratio : float or None
        Where given, about 30% of the persons take a drug that multiplies their risk by this.
    exposure_at_random : bool
        Whether a random half takes that drug, in place of 30% who are more often women and old.
    kidneys : bool
        Whether the CDM also holds kidney disease and its tests: see `synthetic_cdm.kidney`.
    arms : Arms or None
        Where given, cases have an onset and the CDM has cohorts: see `synthetic_cdm.new_users`.
    """

    description: str
    code_days: coding.CodingProcess = coding.at_random
    prevalence: float = 0.08
    signal: float = 1.0
    association: float = 1.0
    subtype_contrast: float = 0.3
    ruled_out_share: float = 0.0
    false_code_share: float = 0.0
    leak_share: float = 0.0
    years: tuple[Year, ...] = ()
    fault: str = ""
    affected_share: float = 0.5
    tested_share: float = 0.0
    exposure_risk_ratio: float | None = None
    exposure_at_random: bool = False
    kidneys: bool = False
    arms: Arms | None = None


SCENARIOS: Mapping[str, Scenario] = MappingProxyType(
    {
        "random": Scenario("Half of the cases are coded, unrelated to the person."),
        "weak": Scenario(
            "As random, but cases are harder to tell from others.", signal=0.4, association=0.7
        ),
        "rare": Scenario("As random, with 1% cases.", prevalence=0.01),
        "complete": Scenario("Every case is coded.", coding.complete),
        "selective": Scenario("Severity and use of care drive every code.", coding.selective),
        "hurdle": Scenario(
            "Severity and use of care drive the first code, use alone the repeats.", coding.hurdle
        ),
        "subtypes": Scenario(
            "Three kinds of case are coded at 25, 50 and 75%: 40% of men, 60% of women.",
            coding.by_subtype,
            subtype_contrast=0.65,
        ),
        "ruleout": Scenario(
            "Look-alike non-cases with a single code make up 10% of the coded.", ruled_out_share=0.1
        ),
        "leak": Scenario("A procedure follows the code in 80% of the coded.", leak_share=0.8),
        "nosignal": Scenario("Cases look like everyone else.", signal=0.0, association=0.0),
        "coding_rises": Scenario(
            "The disease is flat, while coding rises from 35% in 2018 to 65% in 2019.",
            years=(Year(2018, 0.08, 0.35), Year(2019, 0.08, 0.65)),
        ),
        "disease_rises": Scenario(
            "The disease rises by half from 2018 to 2019, while half of the cases are coded.",
            years=(Year(2018, 0.08, 0.5), Year(2019, 0.12, 0.5)),
        ),
        "short_observation": Scenario(
            "As random, but half of the persons are observed for six weeks only.",
            fault="cut observation",
        ),
        "empty_records": Scenario(
            "As random, but 30% of the persons have no records.",
            fault="lost records",
            affected_share=0.3,
        ),
        "uncoded_visits": Scenario(
            "As random, but half of the persons have another visit concept and never get the code.",
            fault="no codes at the office",
        ),
        "uncoded_site": Scenario(
            "As random, but half of the persons attend a care site that never gives the code.",
            fault="no codes at one site",
        ),
        "duplicates": Scenario(
            "As random, but every person's records are copied under a second id.",
            fault="copies",
            affected_share=1.0,
        ),
        "questionnaire": Scenario(
            "As hurdle, and a fifth of the persons have the score of an imperfect questionnaire.",
            coding.hurdle,
            tested_share=0.2,
        ),
        "exposure_coding": Scenario(
            "A drug leaves the disease alone, but raises the coded share from 40% to 70%.",
            coding.by_exposure,
            exposure_risk_ratio=1.0,
        ),
        "exposure_both": Scenario(
            "As exposure_coding, and the drug also raises the prevalence by half.",
            coding.by_exposure,
            exposure_risk_ratio=1.5,
        ),
        "kidney": Scenario(
            "As random, with chronic kidney disease and its laboratory tests too.", kidneys=True
        ),
        "false_codes": Scenario(
            "As selective, and a quarter of the coded are non-cases, most with a single code day.",
            coding.selective,
            false_code_share=0.25,
        ),
        "unequal_detection": Scenario(
            "A random half takes a drug, and the cases of the others are coded half as often.",
            coding.unequal_detection,
            exposure_risk_ratio=1.0,
            exposure_at_random=True,
        ),
        "new_users": Scenario(
            "New users of a drug have the comparator's risk, and are coded twice as often.",
            arms=Arms(rate_ratio=1.0, detection=(0.7, 0.24)),
        ),
        "new_users_masked": Scenario(
            "New users of a drug have 1.5 times the comparator's risk, and are coded as often.",
            arms=Arms(rate_ratio=1.5, detection=(0.46, 0.6)),
        ),
    }
)
