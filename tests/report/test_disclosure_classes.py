"""Disclosure denies by default: a field or a value is shared only as its class allows."""

import json
from typing import Annotated, get_args

import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from pydantic import BaseModel, TypeAdapter

from omop_pu import CdmCheck, Counts, InputError, Results, Run, Study, suppress
from omop_pu.cli.output import show_counts, show_results
from omop_pu.core.notice import Notice
from omop_pu.disclosure.gate import RELEASED
from omop_pu.report.share import rendered_files
from omop_pu.results.classes import (
    COUNT,
    DERIVED,
    FREE,
    NESTED,
    PREVALENCE,
    PRIVATE,
    RATIO,
    Value,
    class_of,
)
from omop_pu.results.models import Characteristic, Estimate, MethodResult, Prevalence
from omop_pu.results.review import ChartReview
from omop_pu.results.warnings import CATALOGUE, notice
from omop_pu.results.wording import names_in
from tests.support.stratified import stratified_results


def models_in(annotation):
    if (
        isinstance(annotation, type)
        and issubclass(annotation, BaseModel)
        and annotation is not Study
    ):
        yield annotation
        for field in annotation.model_fields.values():
            yield from models_in(field.annotation)
    for each in get_args(annotation):
        yield from models_in(each)


MODELS = sorted({*models_in(Results), *models_in(CdmCheck)}, key=lambda model: model.__name__)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.__name__)
def test_every_field_declares_its_class_and_can_be_hidden(model):
    assert issubclass(model, Value)
    released = {name for base in model.__mro__ for name in RELEASED.get(base, ())}
    assert released <= model.model_fields.keys()
    for name, field in model.model_fields.items():
        kind = class_of(field)
        assert kind, f"Give {model.__name__}.{name} a disclosure class."
        assert name not in released or kind in (COUNT, DERIVED), name
        if kind in (COUNT, DERIVED, PREVALENCE, RATIO, PRIVATE) and name not in released:
            default = field.get_default(call_default_factory=True)
            hidden = type(default)() if isinstance(default, list | dict) else None
            TypeAdapter(field.annotation).validate_python(hidden)


def test_a_run_adds_only_fields_that_are_never_written():
    own = Run.model_fields.keys() - Results.model_fields.keys()
    assert all(Run.model_fields[name].exclude for name in own)


@pytest.mark.parametrize("entry", CATALOGUE)
def test_every_value_of_a_warning_declares_its_class(entry):
    assert names_in(CATALOGUE[entry].template) == CATALOGUE[entry].classes.keys()


ESTIMATE = Estimate(estimate=0.212345, lower=0.201234, upper=0.223456, standard_error=0.00567891)


class Extended(Prevalence):
    undeclared: int | None = 777
    count: Annotated[int | None, COUNT] = 777
    derived: Annotated[list[float], DERIVED] = [0.777]  # noqa: RUF012
    nested: Annotated[Estimate, NESTED] = ESTIMATE
    free: Annotated[str, FREE] = "records"
    cases: Annotated[Estimate | None, PREVALENCE] = ESTIMATE
    ratios: Annotated[dict[str, Estimate], RATIO] = {"ppv": ESTIMATE}  # noqa: RUF012


def by_sex(women=503, men=304, unknown=None):
    rows = [("female", 5049, women), ("male", 4151, men), ("unknown", 40 * bool(unknown), unknown)]
    cells = pd.DataFrame(rows, columns=["sex", "persons", "coded"]).fillna(0)
    return stratified_results(cells.astype({"coded": int}), [("sex",)])


def extended(results):
    def extend(row):
        return row.model_copy(update={"prevalence": Extended(**dict(row.prevalence))})

    return extend(results).model_copy(update={"strata": list(map(extend, results.strata))})


def test_a_field_that_no_rule_releases_is_hidden():
    shared = suppress(extended(by_sex()), 5)
    for shown in (shared.prevalence, shared.strata[0].prevalence):
        assert (shown.undeclared, shown.count, shown.derived) == (None, None, [])
        assert shown.nested == Estimate()
        assert (shown.free, shown.cases, shown.ratios) == ("records", ESTIMATE, {"ppv": ESTIMATE})


def test_a_declared_estimate_is_hidden_with_its_own_population():
    shared = suppress(extended(by_sex(1503, 1304, 2)), 5)
    coarse = shared.strata[1]
    assert coarse.population.coded is None
    assert coarse.prevalence.corrected
    assert (coarse.prevalence.cases, coarse.prevalence.ratios) == (None, {})
    assert shared.strata[0].prevalence.cases == ESTIMATE


def test_a_declared_estimate_of_a_group_without_a_population_is_hidden():
    class Row(Characteristic):
        share: Annotated[float | None, RATIO] = 0.777

    results = by_sex()
    rows = [Row(**dict(row)) for row in results.characteristics]
    shared = suppress(results.model_copy(update={"characteristics": rows}), 5)
    assert [row.share for row in shared.characteristics] == [None, None]


def test_a_declared_prevalence_is_rounded_as_the_headline_is():
    results = by_sex()
    headline = Estimate.model_validate(results.prevalence.corrected)
    prevalence = Extended(**dict(results.prevalence), cases=headline)
    shown = suppress(results.model_copy(update={"prevalence": prevalence}), 5, 100).prevalence
    assert shown.cases == Estimate.model_validate(shown.corrected) != headline
    assert shown.ratios["ppv"] == Estimate(
        estimate=0.21, lower=0.2, upper=0.22, standard_error=0.0051
    )


def with_errors(results):
    """Each estimate gets an error with many digits, such as would give a count back."""

    def add(fields):
        return fields | ({"standard_error": 0.00123456789} if "estimate" in fields else {})

    return Results(**json.loads(results.model_dump_json(), object_hook=add))


def intervals(results):
    found = []
    json.loads(results.model_dump_json(), object_hook=lambda fields: found.append(fields))
    return [each for each in found if each.get("standard_error") is not None]


def from_limits(fields):
    return float(f"{(fields['upper'] - fields['lower']) / 3.92:.2g}")


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(60, 900), st.integers(60, 900), st.sampled_from([5, 10, 100]))
def test_a_rounded_standard_error_says_no_more_than_its_interval(women, men, step):
    results = with_errors(by_sex(women, men))
    assert intervals(suppress(results, 5)) == intervals(results)
    shown = intervals(suppress(results, 5, step))
    assert len(shown) >= 6
    assert all(each["standard_error"] == from_limits(each) for each in shown)


def test_so_does_that_of_a_coarse_stratum_or_of_a_review_with_a_small_cell():
    bands = [{"name": "Band", "persons": 900, "reviewed": 90, "cases": n} for n in (70, 30, 2)]
    rates = dict.fromkeys(["prevalence", "positive_predictive_value", "sensitivity"], ESTIMATE)
    review = ChartReview(sampled=270, unreviewed=0, bands=bands, **rates)
    shared = suppress(with_errors(by_sex(1503, 1304, 2)).model_copy(update={"review": review}), 5)
    for shown in (shared.strata[1].prevalence.corrected, shared.review.prevalence):
        assert shown.standard_error == from_limits(dict(shown))


def test_words_outside_the_catalogue_and_error_texts_are_not_shared():
    secret = "3 rows in /home/someone"
    warnings = [
        Notice("new", secret, {"persons": 3}),
        Notice("sampled", secret),
        notice("headline_failed", method="KM1", error=secret),
    ]
    update = {"warnings": warnings, "methods": {"km1": MethodResult(error=secret)}}
    shared = suppress(by_sex().model_copy(update=update), 5)
    assert secret in warnings[2].message
    assert "someone" not in shared.model_dump_json()
    assert shared.warnings[0].values == {}
    assert shared.warnings[2].message == "KM1 gave no estimate. Choose another headline method."
    assert shared.methods["km1"].error


@pytest.mark.parametrize(
    ("minimum", "step", "shown"),
    [(5, 0, {"A": 150, "B": 10}), (15, 0, {"A": 160}), (5, 100, {"A": 200})],
)
def test_a_warning_rounds_its_counts_and_names_no_small_group(minimum, step, shown):
    warning = notice("related_code", carriers={"A": 152, "B": 13, "rare code": 3})
    results = by_sex().model_copy(update={"warnings": [warning]})
    shared = suppress(results, minimum, step)
    assert shared.warnings[0].values == {"carriers": shown}
    assert f"A (about {shown['A']})" in shared.warnings[0].message
    assert "rare code" not in shared.model_dump_json()


def test_a_warning_without_words_gets_them_from_the_catalogue():
    raised = Notice("id_column", values={"columns": '"mrn"'})
    counts = Counts(population={"persons": 9, "coded": 0}, warnings=[raised])
    assert counts.warnings == [notice("id_column", columns='"mrn"')]
    assert '("mrn"): they look like identifiers' in counts.warnings[0].message


def test_shared_results_hold_no_person():
    run = Run.model_construct(**dict(by_sex()), persons=pd.DataFrame({"id": [1]}), inputs=object())
    shared = suppress(run, 5)
    assert isinstance(shared, Results)
    assert vars(shared).keys() == Results.model_fields.keys()


def test_only_shared_results_are_shown(tmp_path):
    for show in (
        rendered_files,
        lambda r: show_results(r, tmp_path, True),
        lambda r: show_counts(r, True),
    ):
        with pytest.raises(TypeError, match="Only shared results"):
            show(by_sex())


def test_suppressing_again_never_eases_or_misreports_the_settings():
    results = by_sex()
    strict = suppress(results, 11, 10)
    assert suppress(strict, 5) == suppress(strict, 0, 0) == suppress(strict, 11, 5) == strict
    assert suppress(suppress(results, 5), 11, 10) == strict
    for shared, stricter in ((strict, (11, 100)), (suppress(by_sex(1503, 1304, 2), 5), (11, 0))):
        with pytest.raises(InputError, match="shared already"):
            suppress(shared, *stricter)
