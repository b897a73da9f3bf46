"""Every prior of the case model, with its source. The manual's table is generated from this file.

All are on the scale of log odds. The public data sets are those of `benchmarks.real_records`.
"""

from dataclasses import dataclass, replace
from typing import Self

DEGREES_OF_FREEDOM = 4
"""Of the prevalence's prior. The data sets have few sources, which leaves its tails long."""
LEAST_POSSIBLE = 0.005
"""Added to the share of the PPV's prior that a prevalence leaves possible. A prevalence that needs
an absurd PPV then gives way, which keeps a fit stable where no chart or every chart is a case."""


@dataclass(frozen=True)
class Normal:
    mean: float
    sd: float
    of: str = ""
    source: str = ""


@dataclass(frozen=True)
class Priors:
    # The prevalence. Each is added to the log odds of what the records give, as Student's t.
    total_with_code_days: Normal = Normal(
        0.0,
        0.32,
        "The prevalence around the estimate from code days (t)",
        "Fitted to 51 public data sets, with and without false codes",
    )
    total_without_code_days: Normal = Normal(
        0.25,
        0.5,
        "The prevalence around twice the coded, without code days (t)",
        "Chosen to cover 51 public data sets, whose truth lies far more often above than below",
    )
    total_if_uncorrected: Normal = Normal(
        0.0,
        0.2,
        "Further error where label removal cannot correct PULSCAR (t)",
        "Judgement: half of a factor of 1.5",
    )
    total_without_records: Normal = Normal(
        0.0,
        2.0,
        "The prevalence around twice the coded, where tests count or records give nothing (t)",
        "Vague",
    )

    year_with_code_days: Normal = Normal(
        0.0, 0.05, "A year around its own estimate from code days", "Chosen on simulated data"
    )
    year_without_code_days: Normal = Normal(
        0.0, 0.25, "The same without code days", "Judgement: half of the prevalence's own error"
    )

    # The positive predictive value.
    ppv: Normal = Normal(
        2.5,
        1.5,
        "The PPV, unless it is stated",
        "75% to 82% for PTSD (Gravely and others, 2011), and 48% to 100% in 51 public data sets",
    )
    stated_ppv: Normal = Normal(
        0.0, 0.25, "The PPV around a stated one", "What a validation of about 100 charts leaves"
    )
    trusted_ppv: Normal = Normal(
        7.0,
        1.0,
        "The PPV beside a test that overrules no code",
        "The coded count as cases. By default the lower limit falls to the share who test positive",
    )

    # Who the cases are.
    score: Normal = Normal(
        0.4, 0.3, "Slope on the score, among the uncoded", "Chosen on 51 public data sets"
    )
    score_at_random: Normal = Normal(
        1.3,
        0.25,
        "The same where coding is shown to be at random",
        "Theory gives at least 1; chosen on simulated data",
    )
    score_if_coded: Normal = Normal(
        0.2, 0.25, "Slope on the score, among the coded", "Chosen on 51 public data sets"
    )
    fewest_code_days: Normal = Normal(
        -1.0,
        0.7,
        "Having no more code days than it takes to be coded",
        "A second code raised the PPV from 75% to 82% (Gravely and others, 2011)",
    )
    gap_share: Normal = Normal(
        0.4,
        0.8,
        "Share of a contrast in being coded that the uncoded cases repeat",
        "Covers more disease (1) and more detection (about -0.6); chosen on 51 public data sets",
    )
    gap_share_from_records: Normal = Normal(
        0.4,
        0.2,
        "The same without answers",
        "Narrower, since a contrast's interval is then widened to cover both readings",
    )
    group: Normal = Normal(
        0.0, 0.25, "Each group's or regression term's own effect", "Chosen on 51 public data sets"
    )
    sampling_stratum: Normal = Normal(
        0.0,
        0.45,
        "Each sampling stratum of charts, and each twentieth by likeness to the tested",
        "Lets the answers overrule the score; chosen on 51 public data sets",
    )
    sampling_weight: Normal = Normal(
        0.0, 0.3, "Slope on the logarithm of a sampling weight", "Judgement"
    )
    flag: Normal = Normal(
        0.0, 1.0, "An algorithm's verdict, and whether a signal covers the person", "Judgement"
    )
    signal: Normal = Normal(
        1.5, 2.5, "A signal's flag", "Vague: from misleading to an odds ratio of 600"
    )
    verdict: Normal = Normal(
        3.0,
        3.0,
        "A language model's yes, against its no",
        "Vague: from misleading to an odds ratio of 7,000",
    )
    other_verdict: Normal = Normal(
        0.0, 1.5, "Its being unsure, or not having read the chart", "Judgement"
    )
    tested: Normal = Normal(
        0.0,
        0.35,
        "Having been tested",
        "Judgement: the tested have half to twice the odds of others with the same records",
    )

    # New cases. No real records with true onsets were at hand, so these are all wide.
    ppv_of_new_cases: Normal = Normal(
        0.0,
        2.0,
        "With follow-up, the PPV",
        "Vague: from 2% to 98%, since a first code may be false or mark an earlier case",
    )
    score_of_new_cases: Normal = Normal(
        0.4, 0.7, "With follow-up, the slope on the score among the uncoded", "Vague"
    )
    stratum_of_new_cases: Normal = Normal(
        0.0, 1.0, "With follow-up, each sampling stratum", "Vague: its own charts decide"
    )
    own_group_of_new_cases: Normal = Normal(
        0.0,
        0.7,
        "With follow-up, each arm and each level of the user's own groups",
        "Judgement: an odds ratio of up to 7 between two arms, so that their own charts decide",
    )
    days_at_risk: Normal = Normal(
        0.6,
        0.4,
        "Slope on the logarithm of the days at risk, among the uncoded",
        "A constant hazard gives 1, and the score holds a part of that",
    )
    earlier_case: Normal = Normal(
        -2.0,
        2.0,
        "Being an earlier case, for the coded and the uncoded who are no new case",
        "Vague: from 0.3% to 87%",
    )
    earlier_by_stratum: Normal = Normal(
        0.0, 2.0, "The same for each sampling stratum", "Vague: the score finds them too"
    )
    earlier_by_group: Normal = Normal(0.0, 0.4, "The same for each arm and group", "Judgement")

    # The readers of charts.
    reader_sensitivity: Normal = Normal(
        2.5, 1.0, "Sensitivity of one reading", "Judgement: 63% to 99%"
    )
    reader_specificity: Normal = Normal(
        3.5, 1.2, "Specificity of one reading", "Judgement: 76% to 99.7%"
    )
    stated_accuracy: Normal = Normal(0.0, 0.3, "Either of those around a stated value", "Judgement")

    def for_new_cases(self) -> Self:
        """Replace the priors that data on prevalence have made narrow."""
        return replace(
            self,
            ppv=self.ppv_of_new_cases,
            score=self.score_of_new_cases,
            sampling_stratum=self.stratum_of_new_cases,
        )

    def with_spreads_times(self, factor: float) -> Self:
        """Give the same priors, each wider or narrower by this factor."""
        scaled = {name: replace(prior, sd=factor * prior.sd) for name, prior in vars(self).items()}
        return replace(self, **scaled)


PRIORS = Priors()
