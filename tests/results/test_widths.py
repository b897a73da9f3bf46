"""No interval is rounded to a point, in the shared results or in the report's words."""

from hypothesis import assume, given, strategies as st

from omop_pu.report import formats as f
from omop_pu.results.disclosure import Rule
from omop_pu.results.estimate import Contrast, Estimate
from omop_pu.results.models import Algorithm
from omop_pu.results.widths import with_widths


@given(st.integers(1, 10**6), st.integers(1, 2000))
def test_a_narrow_interval_keeps_a_width(upper, width):
    assume(width <= upper)
    ends = [(upper - width / 2) / 10**6, (upper - width) / 10**6, upper / 10**6]
    exact = Algorithm(basis="review", persons=100, ppv=Estimate.of(ends))
    shown = with_widths(Rule(5, 5).passed(exact), exact).ppv
    assert 0 <= shown.lower <= shown.estimate <= shown.upper <= 1
    assert shown.lower < shown.upper


def test_a_ratio_near_one_keeps_its_later_digits():
    exact = Contrast.against(1, [1.0002, 1.0001, 1.0004])
    shown = with_widths(Rule(5, 5).passed(exact), exact)
    assert (shown.lower, shown.upper) == (1, 1.001)


def test_limits_that_would_read_alike_get_more_digits():
    assert f.limits(Estimate(lower=0.986, upper=0.994), f.rough) == "98.6% to 99.4%"
    assert f.limits(Estimate(lower=1.001, upper=1.003), f.ratio) == "1.001 to 1.003"
    assert f.limits(Estimate(lower=0.41, upper=0.586), f.rough) == "41% to 59%"
