"""No wrong number is called supported: each fault is named, and the range holds the truth."""

import pytest

from benchmarks.faulty_records import FAULTS, run_with
from omop_pu import suppress
from omop_pu.report.text.methods_paragraph import methods_paragraph
from omop_pu.report.text.wording import answer

NAMED = {
    "narrow_definition": "F43.12",
    "uncoded_visits": "Office Visit",
    "uncoded_site": "care site South",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FAULTS)
def test_the_fault_is_named_first_and_the_range_holds_the_truth(name):
    run, truth = run_with(FAULTS[name])
    shared = suppress(run, 5)
    assert run.prevalence.plausible.lower <= truth <= run.prevalence.plausible.upper
    if FAULTS[name].warning is None:
        assert run.verdict == "supported"
        return
    assert run.verdict == "caution"
    assert shared.warnings[0].code == FAULTS[name].warning
    assert NAMED.get(name, "") in shared.warnings[0].message
    for text in (answer(shared), methods_paragraph(shared)):
        assert ("point prevalence of PTSD on 2019-12-31" in text) == (name == "one_day")
