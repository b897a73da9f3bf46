"""The page's own figures lead to its headline, on every basis."""

import html
import re
from functools import partial
from importlib import import_module

import numpy as np
import pandas as pd
import pytest

import omop_pu
from omop_pu.analysis.settings import Assumptions
from omop_pu.report.html.page import report_page
from tests.report import stored_results as s

pytestmark = pytest.mark.slow

OPERATORS = {"\N{MULTIPLICATION SIGN}": "*", "\N{DIVISION SIGN}": "/", "\N{MINUS SIGN}": "-"}


def calculated(shared):
    """Each step's figure, after redoing every formula from the printed figures above it."""
    page = html.unescape(report_page(shared, {}, "unknown"))
    table = re.search(r'(?s)<table class="numbers steps">.*?</table>', page)[0]
    steps = re.findall(r'"row">(\w)\. [^<]*(?:<small>= (.*?)</small>)?</th>\s*<td>(.*?)<', table)
    values = {}
    for letter, formula, text in steps:
        unit, digits = 0.01 if text.endswith("%") else 1, text.strip("%").replace(",", "")
        values[letter] = unit * float(digits)
        if formula:
            redone = eval(formula.translate(str.maketrans(OPERATORS)), {}, values)
            last_place = unit * 0.1 ** len(digits.partition(".")[2])
            assert abs(redone - values[letter]) <= 0.5001 * last_place, (letter, steps)
    assert len(steps) >= 5 and formula
    assert re.search(r'Corrected prevalence</dt>\s*<dd class="value">(.*?)<', page)[1] == text
    return values


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    rng, size = np.random.default_rng(0), 2500
    case = rng.random(size) < 0.3
    days = case * rng.poisson(rng.gamma(4, 0.3, size))
    frame = pd.DataFrame({f"x{n}": rng.normal(1.5 * case).round(1) for n in range(3)})
    frame = frame.assign(id=np.arange(size), coded=days > 0, days=days)
    frame["test"] = np.where(rng.random(size) < 0.4, np.where(case, "yes", "no"), "")
    workflow, patch = import_module("omop_pu.workflows.estimate_table"), pytest.MonkeyPatch()
    found, folder = {}, tmp_path_factory.mktemp("steps") / "out"

    def run(name, method, out=None, ppv=1.0, **options):
        # Only a study can state a predictive value, and a table is much quicker.
        patch.setattr(workflow, "Assumptions", partial(Assumptions, ppv=ppv))
        columns = frame if "reference" in options else frame.drop(columns="test")
        found[name] = omop_pu.estimate_table(
            columns, "coded", out, id_column="id", code_days="days", jobs=1,
            methods=[method], headline=method, **options,
        )  # fmt: skip
        patch.undo()
        assert found[name].prevalence.positive_predictive_value == ppv

    run("pulscar", "pulscar", folder)
    run("mixture", "roc_mixture", ppv=0.85)
    run("repeat codes", "repeat_codes", ppv=0.9)
    run("reference", "pulscar", reference="test", ppv=0.9)
    run("overruling", "pulscar", reference="test", reference_overrules_codes=True)
    sheet = pd.read_csv(omop_pu.sample_review(folder, 300))
    sheet["case"] = (case[sheet["person_id"]] & (sheet["person_id"] % 6 > 0)).astype(int)
    return found | {"review": omop_pu.estimate_review(folder, sheet)}


@pytest.mark.parametrize("sharing", [(0, 0), (5, 0), (11, 0), (5, 10), (5, 50)])
@pytest.mark.parametrize(
    "name", ["pulscar", "mixture", "repeat codes", "reference", "overruling", "review"]
)
def test_a_calculator_arrives_at_the_headline(runs, name, sharing):
    shared = omop_pu.suppress(runs[name], *sharing)
    values = calculated(shared)
    assert (values["A"], values["B"]) == (shared.population.persons, shared.population.coded)


@pytest.mark.parametrize("name", ["pulscar", "mixture"])
def test_the_cases_found_are_those_of_the_refits(runs, name):
    run = runs[name]
    removal = run.methods[run.prevalence.corrected.method].label_removal
    first, *refits = [x.uncoded - removal.shrunk_slope * x.removed for x in removal.points]
    pooled = run.population.persons * (first + np.mean(refits)) / 2
    assert calculated(omop_pu.suppress(run, 0))["C"] == pytest.approx(pooled, abs=0.5)


@pytest.mark.parametrize("name", ["reference", "overruling", "review"])
def test_the_share_among_the_unlabelled_is_that_of_the_answers(runs, name):
    alpha = runs[name].methods[runs[name].prevalence.corrected.basis].alpha
    assert calculated(omop_pu.suppress(runs[name], 0))["E"] == pytest.approx(alpha, abs=0.0005)


@pytest.mark.parametrize("case", [s.old_format, s.rare, s.hidden])
def test_so_it_does_for_old_results_a_rare_condition_and_hidden_counts(case):
    assert (calculated(case())["A"] == 100_000) == (case is s.hidden)
