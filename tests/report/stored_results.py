"""Results to render: one real run of the simulator, and edits of it."""

import json
from copy import deepcopy
from functools import cache
from pathlib import Path

from omop_pu.report.share import rendered_files
from omop_pu.results.models import Results, SharedResults
from omop_pu.runs.migrations import migrated
from omop_pu.study.standards import STANDARDS

DATA = Path(__file__).parent.parent / "data"
AWKWARD = '=$\\frac{a$ <script>x</script> & "研究"\x0b'
LONG = "Native Hawaiian or Other Pacific Islander, not otherwise specified, group"
SMALL_CELLS = {"code": "small_cells", "message": "Hidden."}


def stored():
    return migrated(json.loads((DATA / "stratified_results.json").read_bytes()))


def edited(found, **fields):
    return SharedResults.model_validate(migrated(found | fields))


def private(shared):
    return Results(**dict(shared) | {"min_cell_count": 0})


def unstratified():
    return stored() | {"strata": [], "differences": [], "trends": []}


def with_checks(found, verdict, **failed):
    checks = [
        each | {"status": "failed" if each["code"] in failed else "passed"}
        for each in found["checks"]
    ]
    warnings = [{"code": code, "message": message} for code, message in failed.items()]
    return found | {"verdict": verdict, "checks": checks, "warnings": warnings}


def caution():
    return edited(with_checks(stored(), "caution", selective_coding="Not coded at random."))


def for_a_paper():
    """With Table 1's leading features, named codes by year, ratios and a named standard."""
    found = with_checks(stored(), "supported")
    found["study"]["condition"]["name"] = "shell shock"
    found["study"]["strata"]["standard_population"] = STANDARDS["who"].cells
    found["population"]["codes"][0] |= {"name": "Stress", "persons": None, "about": 960}
    ratio = {"estimate": 0.8, "lower": 0.7, "upper": 0.9, "direction": "lower"}
    level = {"estimate": 1.02, "lower": 0.9, "upper": 1.2, "direction": "unclear"}
    ratios = {"coded_ratio": ratio, "corrected_ratio": level}
    found["differences"][0] |= ratios | {"standardised": ratios}
    found["differences"][0]["coding_sensitivity"]["direction"] = "lower"
    years = [("309.81", year) for year in range(2008, 2016)]
    years += [("F43.10", year) for year in range(2015, 2020)]
    return edited(
        found,
        profile=[
            {
                "name": f"Condition: Irritability and anger {k}",
                "coded": 0.5,
                "uncoded": 0.4,
                "others": 0.02,
            }
            for k in range(10)
        ],
        codes_by_year=[{"code": c, "name": "Stress", "year": y, "persons": 120} for c, y in years],
        review_plan=[
            {"charts": charts, "margin": 0.085 * margin, "relative_margin": margin}
            for charts, margin in ((100, 0.4), (300, 0.2), (500, 0.15))
        ],
    )


def supported():
    return edited(with_checks(unstratified(), "supported"))


def not_estimable():
    found = with_checks(stored(), "not_estimable", no_signal="The records tell nobody apart.")
    for each in (found, *found["strata"]):
        each |= {"verdict": "not_estimable", "warnings": found["warnings"]}
        each["prevalence"] = {"coded": each["prevalence"]["coded"]}
    for row in found["characteristics"]:
        row["uncoded_cases"] = None
    return edited(found, methods={}, coding=None, favoured_method=None, differences=[], trends=[])


def table_run():
    found = with_checks(unstratified(), "caution")
    next(c for c in found["checks"] if c["code"] == "selective_coding")["status"] = "not_run"
    found["prevalence"]["standardised"], found["population"]["codes"] = None, []
    truth = {"prevalence": 0.1, "alpha": 0.05, "error": 0.02, "method_errors": {"pulscar": -0.1}}
    truth |= {"auc": 0.9, "average_precision": 0.5, "brier_score": None}
    lacking = dict.fromkeys(["study", "source", "coding"])
    return edited(found, **lacking, attrition=[], characteristics=[], truth=truth)


def reviewed():
    review = {
        "sampled": 300,
        "unreviewed": 7,
        "bands": [
            {"name": "Coded", "persons": 700, "reviewed": 93, "cases": 80},
            {"name": "Unlabelled", "persons": 12_000, "reviewed": 200, "cases": 40},
        ],
        "prevalence": {"estimate": 0.11, "lower": 0.09, "upper": 0.14},
        "positive_predictive_value": {"estimate": 0.86, "lower": 0.78, "upper": 0.92},
        "sensitivity": None,
        "why_not": {"sensitivity": "no chart was a case"},
    }
    return edited(unstratified(), review=review)


def old_format():
    return edited(json.loads((DATA / "run_format_1/private/results.json").read_bytes()))


def hidden():
    """As after suppression, with None in most places that can hold it."""
    found = stored()
    for each in found["strata"][::2]:
        each |= {"population": {"persons": None, "coded": None}, "prevalence": {"coded": {}}}
        each["warnings"] = [SMALL_CELLS]
    for row in found["characteristics"][::2]:
        row |= dict.fromkeys(["persons", "coded", "uncoded_cases"])
    for row in found["attrition"]:
        row |= {"excluded": None, "remaining": None}
    for method in found["methods"].values():
        method["label_removal"]["points"] = []
    found["classifier"]["score_bins"] = []
    found["population"] |= {"coded": None, "coded_before_window": None}
    found["prevalence"]["standardised"] = {}
    found["coding"]["capture_recapture"] = None
    found["coding"]["groups"][0]["sensitivity"] = {}
    return edited(found, trends=[], min_cell_count=11)


def rare():
    """Long numbers: ten million persons, and rates a five-hundredth as large."""
    rates = {"estimate", "lower", "upper", "prevalence", "corrected_prevalence", "intercept"}
    rates |= {"removed", "uncoded"}
    counts = {"persons", "coded", "unlabelled", "remaining", "excluded", "uncoded_cases"}

    def scaled(fields):
        return {
            key: value * (0.002 if key in rates else 1000 if key in counts else 1)
            if key in rates | counts and isinstance(value, int | float)
            else value
            for key, value in fields.items()
        }

    found = stored()
    strata = [each for each in found["strata"] if list(each["levels"]) in (["sex"], ["year"])]
    return edited(json.loads(json.dumps(found | {"strata": strata}), object_hook=scaled))


def crowded():
    """Forty races with long and awkward names, and twenty years by sex."""
    found = stored()
    model, strata = found["strata"][0], []
    races = [AWKWARD, "W" * 90, *(f"{LONG} {number}" for number in range(38))]
    every = [{"race": race, "sex": "female", "age_group": "65 and over"} for race in races]
    every += [{"sex": s, "year": str(y)} for s in ("female", "male") for y in range(2000, 2020)]
    for levels in every:
        strata.append(deepcopy(model) | {"levels": levels})
    found["characteristics"][0]["level"] = found["attrition"][1]["reason"] = AWKWARD
    return edited(found, name=AWKWARD, strata=strata, differences=[])


@cache
def rendered(case):
    return rendered_files(case())
