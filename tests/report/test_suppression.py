from itertools import accumulate, combinations

import pandas as pd
from hypothesis import given, strategies as st

from omop_pu import Counts, Results, suppress
from omop_pu.results.models import Estimate
from tests.support.stratified import stratified_results

sizes = st.integers(0, 12) | st.integers(0, 300)
limits = st.sampled_from([2, 5, 11])


def results_with(persons, coded, **fields):
    return Results(
        name="Test",
        population={"persons": persons, "coded": coded},
        verdict="caution",
        checks=[],
        prevalence={"coded": {"estimate": coded / persons, "lower": 0, "upper": 1}},
        seed=0,
        versions={},
        **fields,
    )


@given(st.lists(sizes, min_size=1, max_size=6), st.integers(1, 50), limits)
def test_no_small_exclusion_follows_from_the_attrition(exclusions, persons, limit):
    totals = list(accumulate(reversed(exclusions), initial=persons))[::-1]
    rows = [
        {"reason": "Rule", "excluded": excluded, "remaining": total}
        for excluded, total in zip([0, *exclusions], totals, strict=True)
    ]
    counts = Counts(population={"persons": persons, "coded": 0}, attrition=rows)
    shown = suppress(counts, limit).attrition
    known = {k for k, row in enumerate(shown) if row.remaining is not None}
    for _ in shown:
        for k, row in enumerate(shown):
            if k and row.excluded is not None and known & {k - 1, k}:
                known |= {k - 1, k}
    derived = [totals[a] - totals[b] for a, b in combinations(sorted(known), 2)]
    printed = [row.excluded for row in shown if row.excluded is not None]
    assert not any(0 < n < limit for n in [*derived, *printed, *(totals[k] for k in known)])
    if not any(0 < n < limit for n in [*exclusions, persons]):
        assert shown == counts.attrition


@given(st.lists(sizes, min_size=1, max_size=5), limits)
def test_no_small_code_count_follows_from_the_total(matched, limit):
    codes = [{"code": "X", "persons": n} for n in matched]
    counts = Counts(population={"persons": 10_000, "coded": sum(matched), "codes": codes})
    population = suppress(counts, limit).population
    shown = [row.persons for row in population.codes if row.persons is not None]
    assert not any(0 < n < limit for n in shown)
    if population.coded is not None:
        assert not 0 < population.coded - sum(shown) < limit


@given(sizes, sizes.filter(bool), limits)
def test_a_small_group_takes_every_rate_with_it(coded, unlabelled, limit):
    methods = {"pulscar": {"alpha": 0.1, "prevalence": 0.2}}
    shared = suppress(results_with(coded + unlabelled, coded, methods=methods), limit)
    if 0 < coded < limit or unlabelled < limit:
        assert shared.population.coded is None
        assert shared.prevalence.coded == Estimate()
        assert shared.methods == {}
    else:
        assert shared.population.coded == coded
        assert shared.methods["pulscar"].alpha == 0.1


@given(st.lists(st.tuples(sizes, sizes), min_size=1, max_size=20), limits)
def test_score_bins_keep_everyone_and_show_no_small_count(pairs, limit):
    pairs = [*pairs, (limit, limit)][::-1]
    bins = [
        {"lower": k, "upper": k + 1, "coded": coded, "unlabelled": unlabelled}
        for k, (coded, unlabelled) in enumerate(pairs)
    ]
    coded, unlabelled = map(sum, zip(*pairs, strict=True))
    classifier = {"auc": 0.9, "features": 1, "score_bins": bins, "top_features": []}
    results = results_with(coded + unlabelled, coded, classifier=classifier)
    shown = suppress(results, limit).classifier.score_bins
    assert not any(0 < n < limit for each in shown for n in (each.coded, each.unlabelled))
    assert sum(each.coded for each in shown) == coded
    assert [each.lower for each in shown[1:]] == [each.upper for each in shown[:-1]]


def test_features_are_named_and_counted_only_where_enough_persons_carry_them():
    features = [
        {"name": name, "concept_id": 1, "importance": 0.1, "coded": coded, "unlabelled": unlabelled}
        for name, coded, unlabelled in [("rare", 2, 1), ("few", 3, 400), ("nearly all", 98, 20)]
    ]
    classifier = {"auc": 0.9, "features": 3, "score_bins": [], "top_features": features}
    results = results_with(1000, 100, classifier=classifier)
    shown = suppress(results, 5).classifier.top_features
    assert [(row.name, row.coded, row.unlabelled) for row in shown] == [
        ("few", None, 400),
        ("nearly all", None, 20),
    ]
    assert suppress(results, 0).model_dump() == results.model_dump()


def test_a_range_that_starts_at_the_coded_share_gives_no_covering_cell_back():
    cells = {"sex": ["f", "m", "x"], "persons": [20_000, 10_000, 30], "coded": [2000, 849, 2]}
    found = stratified_results(pd.DataFrame(cells), [("sex",)])
    covering = suppress(found, 5).strata[1]
    assert (covering.population.coded, covering.prevalence.corrected.estimate) == (None, 0.18)
    fields = found.model_dump()
    fields["strata"][1]["prevalence"]["plausible"]["lower"] = 0.0849
    assert suppress(Results(**fields), 5).strata[1].prevalence.plausible is None
