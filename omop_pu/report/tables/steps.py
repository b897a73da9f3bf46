"""The steps from the coded count to the headline, each of which a reader can redo."""

from string import ascii_uppercase

from omop_pu.report.tables.table import Cell, Row, Table
from omop_pu.report.text import basis, wording
from omop_pu.results.models import Headline, SharedResults

PER_PERSONS = 100_000
MOST_DECIMALS = 4
TIMES, MINUS = "\N{MULTIPLICATION SIGN}", "\N{MINUS SIGN}"


class _Steps:
    """Each step returns its value as shown, so that later steps use what the reader sees."""

    def __init__(self, decimals: int) -> None:
        self.decimals = decimals
        self.rows: list[Row] = []

    @property
    def last(self) -> str:
        return ascii_uppercase[len(self.rows) - 1]

    def add(self, title: str, value: float, text: str, formula: str = "") -> float:
        letter = ascii_uppercase[len(self.rows)]
        record = {"step": letter, "quantity": title, "formula": formula, "value": value}
        name = Cell(f"{letter}. {title}", formula and f"= {formula}")
        self.rows.append(Row(record, name, text, strong=formula.endswith("÷ A")))
        return value

    def persons(self, title: str, value: float, formula: str = "") -> float:
        value = round(value, self.decimals)
        text = f"{value:z,.{self.decimals if value % 1 else 0}f}"
        return self.add(title, value, text, formula)

    def share(self, title: str, value: float) -> float:
        value = round(value, 4 + self.decimals)
        return self.add(title, value, f"{100 * value:z.10g}%")


def steps_table(results: SharedResults) -> Table:
    """With the fewest decimals that lead to the headline as it is printed."""
    headline, rows = results.prevalence.corrected, []
    note = "Steps with a formula can be redone from the figures above them."
    if headline and headline.estimate and results.prevalence.coded.estimate:
        for decimals in range(MOST_DECIMALS + 1):
            rows = _steps(results, headline, _Steps(decimals))
            if rows[-1].cells[1].text == wording.percent(headline.estimate):
                break
        else:
            rows = _steps(results, headline, _Steps(0))
            note += " The headline was rounded for sharing, so its last digits differ."
    if results.round_counts_to > 1:
        note += " The counts are rounded, and the estimates are restated to agree with them."
    return Table("steps", "From the coded count to the headline.", ("Step", "Value"), rows, note)


def _steps(results: SharedResults, headline: Headline, steps: _Steps) -> list[Row]:
    persons, coded, title = results.population.persons, results.population.coded, "Persons studied"
    if persons is None or coded is None:
        persons, title = PER_PERSONS, "The counts are hidden, so take this many persons"
    size = steps.persons(title, persons)
    of_them = steps.persons("Coded", size * (results.prevalence.coded.estimate or 0))
    route = _from_records if headline.basis == "records" else _from_answers
    cases = route(results, steps, size * (headline.estimate or 0), size, of_them)
    formula = f"{steps.last} ÷ A"
    steps.add("Corrected prevalence", cases / size, wording.percent(cases / size), formula)
    return steps.rows


def _from_records(
    results: SharedResults, steps: _Steps, cases: float, persons: float, coded: float
) -> float:
    assert results.prevalence.corrected
    key, ppv = results.prevalence.corrected.method, results.prevalence.positive_predictive_value
    name, method = wording.method_in_sentence(results, key), results.methods.get(key)
    uncoded, proviso = max(cases / ppv - coded, 0), ", if every code is right" * (ppv < 1)
    if key != "repeat_codes" and method and (removal := method.label_removal):
        # The line with this slope through the refits' mean, where no label is removed.
        title = f"Uncoded cases that {name} finds, pooled over its first fit and its refits"
        found = steps.persons(title, uncoded * removal.shrunk_slope)
        slope = round(removal.shrunk_slope, 3 + steps.decimals)
        title = "Cases that it finds for each true one: the label-removal slope, shrunk toward 1"
        steps.add(title, slope, f"{slope:.{3 + steps.decimals}f}")
        uncoded = steps.persons(f"Uncoded cases{proviso}", found / slope, "C ÷ D")
    else:
        uncoded = steps.persons(f"Uncoded cases by {name}{proviso}", uncoded)
    found_step = steps.last
    if ppv == 1:
        return steps.persons("All cases", coded + uncoded, f"B + {found_step}")
    ppv = steps.share("Positive predictive value of the codes, as assumed", ppv)
    ppv_step = steps.last
    coded = steps.persons("Coded cases", coded * ppv, f"B {TIMES} {ppv_step}")
    coded_step = steps.last
    uncoded = steps.persons("Uncoded cases", uncoded * ppv, f"{found_step} {TIMES} {ppv_step}")
    return steps.persons("All cases", coded + uncoded, f"{coded_step} + {steps.last}")


def _from_answers(
    results: SharedResults, steps: _Steps, cases: float, persons: float, coded: float
) -> float:
    review = results.review if basis.basis_of(results) == "review" else None
    source = f"from the {'charts, weighted by band' if review else 'tests'}"
    origin = source
    if basis.assumes_ppv(results):
        ppv, origin = basis.stated_ppv(results), "as assumed"
    elif review and review.positive_predictive_value:
        ppv = review.positive_predictive_value.estimate
    elif (sensitivity := results.prevalence.coding_sensitivity) is not None:
        ppv = min(sensitivity * cases / coded, 1)
    else:
        return steps.persons(f"All cases, {source}; how many of them are coded is hidden", cases)
    ppv = steps.share(f"Share of the coded who are cases, {origin}", ppv)
    true = steps.persons("Coded cases", coded * ppv, f"B {TIMES} C")
    if not review:
        source += ", allowing for who was tested and for the test's errors"
    alpha = max(cases - true, 0) / max(persons - coded, 1)
    alpha = steps.share(f"Share of the unlabelled who are cases, {source}", alpha)
    uncoded = steps.persons("Uncoded cases", (persons - coded) * alpha, f"(A {MINUS} B) {TIMES} E")
    return steps.persons("All cases", true + uncoded, "D + F")
