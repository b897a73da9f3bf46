from hypothesis import given, strategies as st

from omop_pu import Results, suppress

RATE = {"estimate": 1 / 7, "lower": 1 / 11, "upper": 1 / 3}
counts = st.integers(0, 7) | st.integers(0, 40)


def shared(cells, unreviewed=0, coded=500):
    bands = [
        {"name": "Band", "persons": 500, "reviewed": cases + others, "cases": cases}
        for cases, others in cells
    ]
    review = dict.fromkeys(["prevalence", "positive_predictive_value", "sensitivity"], RATE)
    results = Results(
        name="Test",
        population={"persons": 500 * len(bands), "coded": coded},
        verdict="caution",
        checks=[],
        prevalence={"coded": {}},
        review=review | {"sampled": 300, "unreviewed": unreviewed, "bands": bands},
        seed=0,
        versions={},
    )
    return suppress(results, 5).review


def small(*numbers):
    return any(0 < number < 5 for number in numbers)


@given(st.lists(st.tuples(counts, counts), min_size=2, max_size=5), counts)
def test_no_small_count_is_shown_or_follows_from_a_rate(cells, unreviewed):
    review = shared(cells, unreviewed)
    for band in review.bands:
        assert not small(band.cases or 0, band.reviewed or 0)
        assert None in (band.cases, band.reviewed) or not small(band.reviewed - band.cases)
    if small(*cells[0]):
        assert review.positive_predictive_value is review.sensitivity is None
    if small(unreviewed):
        assert {review.unreviewed, *(band.reviewed for band in review.bands)} == {None}
    if any(small(*cell) for cell in cells):
        assert len(review.bands) == 2
        assert review.prevalence is None or (len(cells) > 2 and review.prevalence.estimate == 0.143)


def test_one_small_band_leaves_the_estimates_and_a_hidden_coded_count_takes_them():
    cells = [(45, 0), (30, 10), (1, 99)]
    assert not shared(cells).hides_an_estimate()
    hidden = shared(cells, coded=3)
    assert (hidden.bands, hidden.prevalence, hidden.sensitivity) == ([], None, None)
    assert len(shared([(45, 0), (30, 10), (0, 100)]).bands) == 3
