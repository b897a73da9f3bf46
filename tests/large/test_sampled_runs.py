"""A run that reads a sample, beside the run that reads everybody."""

import json
import shutil
from contextlib import closing
from io import BytesIO
from pathlib import Path

import docx
import numpy as np
import pandas as pd
import psycopg2
import pytest

import omop_pu
from omop_pu.review.profiles import read_profile
from omop_pu.workflows.read_profiles import read_profiles
from synthetic_cdm import simulate, write_cdm
from synthetic_cdm.exposure import CONCEPT_ID
from tests.cdm.definitions import execute
from tests.large.studies import everyone, sampled
from tests.support.in_process import command
from tests.support.interruptions import Watch

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("one_set_of_priors")]

SIZE = 6_000
SECTIONS = {
    "strata": {
        "groups": {"exposed": {"concept_ids": [CONCEPT_ID]}},
        "by": [["exposed"], ["sex", "age_group"], ["care_site"], ["year"]],
    },
    "variants": {
        "old": {"population": {"min_age": 60}},
        "two": {"condition": {"min_code_days": 2}},
    },
}
QUICK = {"methods": ["roc_mixture", "repeat_codes"], "jobs": 1}


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    cdm = simulate(30_000, "exposure_coding", seed=5, concepts=200)
    path = tmp_path_factory.mktemp("large") / "cdm.duckdb"
    write_cdm(cdm, f"duckdb:///{path}")
    return path, cdm.truth.set_index("person_id")["case"]


@pytest.fixture(scope="module")
def whole(simulated, tmp_path_factory):
    out = tmp_path_factory.mktemp("whole") / "out"
    return omop_pu.run_study(everyone(**SECTIONS), simulated[0], out, **QUICK)


@pytest.fixture(scope="module")
def run(simulated, tmp_path_factory):
    out = tmp_path_factory.mktemp("sampled") / "out"
    return omop_pu.run_study(sampled(SIZE, **SECTIONS), simulated[0], out, **QUICK)


def copied(run, tmp_path, name="out"):
    return shutil.copytree(run.folder, tmp_path / name)


def reviewed(folder, cases, size=400):
    sheet = pd.read_csv(omop_pu.sample_review(folder, size))
    return omop_pu.estimate_review(folder, sheet.assign(case=cases[sheet.person_id].to_numpy()))


def design_weights(folder):
    return pd.read_csv(folder / "private/chart_sample.csv").set_index("person_id").design_weight


def test_the_counts_and_the_coded_prevalences_are_exact(run, whole):
    assert run.sample.persons == len(run.persons) < 1.5 * SIZE
    assert whole.sample is None
    assert (run.population, run.attrition) == (whole.population, whole.attrition)
    assert run.codes_by_year == whole.codes_by_year

    def counted(results):
        strata = [
            (x.levels, x.population, x.prevalence.coded.ends.tolist()) for x in results.strata
        ]
        rows = [x for x in results.characteristics if x.factor != "use of care"]
        variants = [each.population for each in results.variants.values()]
        return strata, [(x.level, x.persons, x.coded) for x in rows], variants

    assert counted(run) == counted(whole)


def test_each_estimate_is_the_populations(run, whole):
    assert run.prevalence.corrected.estimate == pytest.approx(
        whole.prevalence.corrected.estimate, rel=0.1
    )
    assert run.prevalence.uncoded_cases.estimate == pytest.approx(
        whole.prevalence.uncoded_cases.estimate, rel=0.25
    )
    for name in QUICK["methods"]:
        assert run.methods[name].prevalence == pytest.approx(
            whole.methods[name].prevalence, rel=0.1
        )
    for own, other in zip(run.strata, whole.strata, strict=True):
        if other.prevalence.corrected and other.population.coded > 200:
            expected = other.prevalence.corrected.estimate
            assert own.prevalence.corrected.estimate == pytest.approx(expected, rel=0.15)
    assert run.mean_age.persons == pytest.approx(whole.mean_age.persons, rel=0.01)
    bins = run.classifier.score_bins
    assert sum(x.coded + x.unlabelled for x in bins) == pytest.approx(len(whole.persons), abs=20)


def test_a_contrast_of_the_codes_is_as_precise_as_the_counts_make_it(run, whole):
    for own, other in zip(run.differences, whole.differences, strict=True):
        if own.levels == {"exposed": "yes"}:
            assert own.coded_ratio.ends == pytest.approx(other.coded_ratio.ends, rel=0.01)
            return
    pytest.fail("The groups were not contrasted.")


def test_the_report_the_methods_and_the_word_file_tell_of_the_sample(run):
    share = run.folder / "share"
    word = docx.Document(BytesIO(next(share.glob("*.docx")).read_bytes()))
    assert "a weighted sample of" in (share / "report.html").read_text(encoding="utf-8")
    for text in (
        (share / "methods.txt").read_text(encoding="utf-8"),
        " ".join(each.text for each in word.paragraphs),
    ):
        assert "stratified random sample of" in text
        assert "Labels were removed in a part of the sample" in " ".join(text.split())
    assert json.loads((share / "results.json").read_text(encoding="utf-8"))["sample"]["persons"]
    exported = pd.read_csv(run.folder / "private/persons.csv")
    assert exported["weight"].sum() == pytest.approx(run.population.persons)


def test_the_shared_tables_mark_what_is_estimated_from_the_sample(run, whole):
    share = run.folder / "share"
    rows = pd.read_csv(share / "characteristics.csv")
    assert set(rows.factor[rows.from_sample]) == {"all", "use of care"}
    assert not rows.from_sample[rows.level == "persons"].any()
    assert pd.read_csv(share / "features.csv").from_sample.all()
    assert "from_sample" not in pd.read_csv(whole.folder / "share/characteristics.csv")
    assert "weighted sample" in (share / "provenance.csv").read_text(encoding="utf-8")
    assert "sampled_persons" in (share / "summarised_result.csv").read_text(encoding="utf-8")


def test_coded_rates_in_a_standard_population_are_exact(simulated):
    sections = {
        "population": {"min_age": 18},
        "strata": {"by": [["sex"], ["race"]], "standard_population": "us_2000"},
    }

    def rates(study):
        run = omop_pu.run_study(study, simulated[0], methods=["repeat_codes"], jobs=1)
        found = [each.prevalence.standardised.coded for each in (run, *run.strata)]
        found.append(run.differences[0].standardised.coded_ratio)
        return np.array([(each.estimate, each.upper - each.lower) for each in found if each]).T

    expected, expected_widths = rates(everyone(**sections))
    estimates, widths = rates(sampled(2_000, **sections))
    assert len(expected) > 3
    assert estimates == pytest.approx(expected)
    assert widths == pytest.approx(expected_widths, rel=0.12)


def test_a_small_site_without_codes_keeps_its_standardised_upper_limit(simulated, tmp_path):
    db = Path(shutil.copy(simulated[0], tmp_path))
    coded = "SELECT person_id FROM condition_occurrence WHERE condition_source_value LIKE 'F43%'"
    execute(
        db,
        "UPDATE person SET care_site_id = 1",
        "UPDATE person SET care_site_id = 2 + person_id % 20 "
        f"WHERE person_id <= 8000 AND person_id NOT IN ({coded})",
    )
    standard = [
        {"from_age": 18, "to_age": 39, "weight": 1},
        {"from_age": 40, "to_age": 59, "weight": 1},
        {"from_age": 60, "weight": 1},
    ]
    sections = {
        "population": {"min_age": 18},
        "strata": {"by": [["care_site"]], "standard_population": standard},
    }

    def upper_limits(study):
        run = omop_pu.run_study(study, db, methods=["repeat_codes"], jobs=1)
        return [each.prevalence.standardised.coded.upper for each in run.strata]

    expected = upper_limits(everyone(**sections))
    assert len(expected) == 21 and min(expected) > 0
    assert upper_limits(sampled(2_000, **sections)) == pytest.approx(expected, rel=0.3)


def test_imported_verdicts_are_counted_with_their_weights(run, simulated, tmp_path):
    cases = simulated[1].sample(9_000, random_state=0)
    results = omop_pu.estimate_review(copied(run, tmp_path), cases.rename("case").reset_index())
    signal = results.signals["verdicts (imported)"]
    assert signal.covered == pytest.approx(0.3 * run.population.persons, rel=0.1)
    assert pd.read_csv(results.folder / "share/signals.csv").from_sample.all()


def test_a_check_says_how_large_a_sample_a_run_will_read(simulated):
    def said(study):
        findings = omop_pu.check_cdm(simulated[0], study).findings
        return [each.message for each in findings if each.code == "sample"]

    size = omop_pu.count_study(sampled(SIZE), simulated[0]).sample.persons
    [message] = said(sampled(SIZE))
    assert f"about {round(size, -2):,} persons" in message
    assert not said(everyone())


def test_the_samples_codes_take_one_scan_of_each_table(simulated, tmp_path):
    run = omop_pu.run_study(sampled(SIZE), simulated[0], tmp_path / "out", **QUICK)
    queries = [x.read_text("utf-8") for x in run.folder.glob("private/sql/*code_records*")]
    assert sum("listed_persons" in x and "drug_exposure" in x for x in queries) == 1


def test_a_rerun_reads_and_fits_nothing_again(run, simulated, tmp_path):
    watch = Watch()
    study = sampled(SIZE, **SECTIONS)
    again = omop_pu.run_study(study, simulated[0], copied(run, tmp_path), progress=watch, **QUICK)
    assert again == run
    assert not any(map(watch.saw, ("Counting the population", "Extracting", "Fitting")))


def test_charts_and_a_regression_find_the_truth(run, whole, simulated, tmp_path):
    folder = copied(run, tmp_path)
    cases = simulated[1]
    results = reviewed(folder, cases, 800)
    truth = cases[whole.persons.person_id].mean()
    for estimate in (results.prevalence.corrected, results.prevalence.design_based):
        assert estimate.lower < truth < estimate.upper
        assert estimate.estimate == pytest.approx(truth, rel=0.15)
    assert sum(x.persons for x in results.review.bands) == pytest.approx(len(whole.persons), abs=5)
    assert design_weights(folder).sum() == pytest.approx(len(whole.persons), rel=0.05)
    assert [each.basis for each in results.variants.values()] == ["review", "review"]

    regression = omop_pu.regress(folder, "case ~ exposed")
    [term] = regression.terms.values()
    [contrast] = [x for x in whole.differences if x.levels == {"exposed": "yes"}]
    assert regression.persons == whole.population.persons
    assert term.of_codes.estimate == pytest.approx(contrast.coded_ratio.estimate)
    read_whole = copied(whole, tmp_path, "all")
    [of_everybody] = omop_pu.regress(read_whole, "case ~ exposed").terms.values()
    assert term.of_codes.ends == pytest.approx(of_everybody.of_codes.ends, rel=1e-3)
    assert term.lower < 1 < term.upper
    methods = (folder / "share/methods.txt").read_text(encoding="utf-8")
    assert "among a weighted sample that stands for about" in " ".join(methods.split())
    assert pd.read_csv(folder / "share/review_bands.csv").from_sample.all()
    imputed = pd.read_csv(omop_pu.write_imputations(folder, "case ~ exposed", 2))
    assert np.average(imputed.case_1, weights=imputed.weight) == pytest.approx(truth, rel=0.25)


def test_charts_drawn_among_everybody_keep_their_chances_in_a_sample(whole, simulated, tmp_path):
    earlier = copied(whole, tmp_path, "earlier")
    before = reviewed(earlier, simulated[1])
    omop_pu.regress(earlier, "case ~ sex")
    study = sampled(SIZE, strata=SECTIONS["strata"] | {"by": [["exposed"], ["sex", "age_group"]]})
    watch = Watch()
    after = omop_pu.run_study(
        study, simulated[0], tmp_path / "new", reuse=earlier, progress=watch, **QUICK
    )
    assert watch.saw("regressions stay with it") and not after.regressions
    assert after.review.sampled == before.review.sampled == 400
    ratios = design_weights(after.folder) / design_weights(earlier)
    assert ratios.between(0.85, 1.15).all()
    for name in ("corrected", "design_based"):
        expected = getattr(before.prevalence, name).estimate
        assert getattr(after.prevalence, name).estimate == pytest.approx(expected, rel=0.04)


@pytest.mark.parametrize("later", [everyone(), sampled(2 * SIZE), sampled(SIZE)])
def test_charts_drawn_in_a_sample_serve_another_sample_or_everybody(
    run, simulated, tmp_path, later
):
    earlier = copied(run, tmp_path, "earlier")
    before = reviewed(earlier, simulated[1])
    after = omop_pu.run_study(later, simulated[0], tmp_path / "new", reuse=earlier, seed=7, **QUICK)
    assert after.review.sampled == 400
    assert "undrawn_persons" not in [each.code for each in after.warnings]
    expected = before.prevalence.design_based.estimate
    assert after.prevalence.design_based.estimate == pytest.approx(expected, rel=0.06)


def test_a_registrys_persons_join_the_sample_at_the_next_run(whole, simulated, tmp_path):
    first = omop_pu.run_study(sampled(SIZE), simulated[0], tmp_path / "out", **QUICK)
    cases = simulated[1][whole.persons.person_id]
    registry = cases.sample(900, random_state=0).reset_index()
    watch = Watch()
    before = omop_pu.estimate_review(first, registry, as_test=True, progress=watch)
    assert watch.saw("Persons with an answer who are not in this run's sample")
    unused = (~registry.person_id.isin(first.persons.person_id)).sum()
    assert omop_pu.review_status(first).unused == unused > 0
    after = omop_pu.run_study(sampled(SIZE), simulated[0], first.folder, **QUICK)
    assert registry.person_id.isin(after.persons.person_id).all()
    assert omop_pu.review_status(after).unused == 0
    assert after.reference.tested > 3 * before.reference.tested
    assert after.prevalence.corrected.lower < cases.mean() < after.prevalence.corrected.upper
    # Another rerun would take in nobody else, so none is asked for.
    omop_pu.estimate_review(after, progress=(watch := Watch()))
    assert not watch.saw("Persons with an answer who are not in this run's sample")


def test_cases_scores_everybody(run, whole, simulated, tmp_path):
    folder = copied(run, tmp_path)
    results = reviewed(folder, simulated[1])
    done = command("cases", folder, "--everyone", "--top", 200)
    assert "everyone.csv" in done.stdout, done.stderr
    scored = pd.read_csv(folder / "private/everyone.csv").set_index("person_id")
    assert scored.index.tolist() == whole.persons.person_id.tolist()
    assert scored.coded.tolist() == whole.persons.coded.tolist()
    estimate = results.prevalence.corrected.estimate
    assert scored.probability.mean() == pytest.approx(estimate, rel=0.03)
    own = results.persons.set_index("person_id").probability
    assert scored.probability[own.index].to_numpy() == pytest.approx(own.to_numpy())

    listed = pd.read_csv(folder / "private/likely_cases.csv")
    assert (~listed.person_id.isin(own.index)).mean() > 0.5
    assert simulated[1][listed.person_id].mean() > 0.8
    assert listed.reasons.notna().all()
    assert read_profiles(folder, cases=True) == 0
    outsider = listed.person_id[~listed.person_id.isin(own.index)].iloc[0]
    assert read_profile(folder / "private/review", str(outsider)).records

    reviewed(folder, simulated[1], 50)
    assert not (folder / "private/everyone.csv").exists()


def test_cases_takes_a_moved_cdm_but_no_other(run, simulated, tmp_path):
    folder = copied(run, tmp_path)
    (folder / "private/cdm.json").write_text('{"path": "gone.duckdb"}')
    with pytest.raises(omop_pu.InputError, match="It is no longer at gone"):
        omop_pu.find_cases(folder)
    (folder / "private/everyone.csv").write_text("outdated")
    moved = shutil.copy(simulated[0], tmp_path / "moved.duckdb")
    omop_pu.find_cases(folder, everyone=True, db=moved)
    [export] = (folder / "private").glob("everyone*")
    assert len(pd.read_csv(export)) == run.population.persons
    other = simulate(3_000, "exposure_coding", seed=6, concepts=200)
    with pytest.raises(omop_pu.InputError, match="Check that it is the run's database"):
        omop_pu.find_cases(folder, db=other.tables)
    assert len(pd.read_csv(export)) == run.population.persons


def test_validate_carries_each_method_to_the_population(run, whole):
    found = omop_pu.validate(run.folder, methods=["roc_mixture"], jobs=1)
    expected = whole.methods["roc_mixture"].prevalence
    assert found.methods["roc_mixture"].prevalence == pytest.approx(expected, rel=0.1)


def test_several_studies_get_the_results_that_each_gets_alone(simulated, tmp_path):
    studies = {
        "ptsd": sampled(SIZE),
        "nobody": sampled(SIZE, condition={"icd10cm": ["Q99.9"]}),
        "no_table": sampled(SIZE, population={"cohort_table": {"table": "absent", "id": 1}}),
        "depression": sampled(SIZE, condition={"preset": "depression"}),
    }
    found = omop_pu.run_studies(studies, simulated[0], tmp_path / "out", **QUICK)
    assert "matches nobody" in str(found["nobody"])
    assert "absent" in str(found["no_table"])
    alone = omop_pu.run_study(studies["depression"], simulated[0], **QUICK)
    assert omop_pu.open_run(tmp_path / "out/depression").prevalence == alone.prevalence


def test_an_estimator_is_given_a_random_sample_but_no_weighted_one(simulated, tmp_path):
    run = omop_pu.run_study(sampled(2_000), simulated[0], tmp_path / "out", **QUICK)
    for each in (run, omop_pu.open_run(run.folder)):
        with pytest.raises(omop_pu.InputError, match="weighted sample"):
            _ = each.inputs
        assert each.read_inputs.matrix.shape[0] == len(each.persons)
    assert omop_pu.validate(run, methods=["roc_mixture"], jobs=1).methods["roc_mixture"].prevalence
    at_random = omop_pu.run_study(sampled(2_000), simulated[0], sample=3_000, **QUICK)
    assert at_random.inputs.matrix.shape[0] == 3_000
    assert "weight" not in at_random.persons


def test_a_leak_is_found_in_a_sample_too():
    cdm = simulate(20_000, "leak", seed=5, concepts=200)
    run = omop_pu.run_study(sampled(4_000), cdm.tables, **QUICK)
    assert run.leak.prevalence_without == pytest.approx(cdm.truth.case.mean(), rel=0.25)


@pytest.mark.parametrize(("size", "has_all_the_coded"), [(6_000, True), (1_000, False)])
def test_a_cohort_studys_coded_figures_are_the_populations(size, has_all_the_coded):
    cdm = simulate(20_000, "new_users", seed=3, concepts=200)
    sections = {
        "period": {"start": "2018-07-01", "end": "2018-12-31"},
        "follow_up": {"start": 1, "end": 365, "washout_days": 180},
        "strata": {"by": [["sex"], ["sex", "year"]]},
    }
    run = omop_pu.run_study(sampled(size, **sections), cdm.tables, jobs=1)
    whole = omop_pu.run_study(everyone(**sections), cdm.tables, jobs=1)
    assert run.sample.persons < 0.7 * len(whole.persons)
    assert (run.sample.coded == whole.population.coded) == has_all_the_coded
    assert [x.population for x in run.strata] == [x.population for x in whole.strata]
    for measure in ("risk", "rate"):
        own, expected = (getattr(x.incidence, measure).coded.ends for x in (run, whole))
        assert own == pytest.approx(expected, rel=0.03)


@pytest.mark.server
def test_write_cohort_writes_everybody_from_a_server(postgres, tmp_path):
    url = postgres.url(postgres.create_database())
    write_cdm(simulate(8_000, seed=2, concepts=200), url)
    run = omop_pu.run_study(sampled(2_000), url, tmp_path / "out", **QUICK)
    watch = Watch()
    assert omop_pu.run_study(sampled(2_000), url, run.folder, progress=watch, **QUICK) == run
    assert watch.saw("Reusing the stored fits")

    with closing(psycopg2.connect(url)) as connection, connection:
        connection.cursor().execute("CREATE SCHEMA results")
    ids = {"results_schema": "results", "coded_id": 1, "probable_id": 2}
    written = omop_pu.write_cohort(run.folder, url, **ids)
    probable = run.persons.query("not coded and probability >= 0.5").weight.sum()
    assert written.coded == run.population.coded
    assert written.probable == pytest.approx(probable, rel=0.3)
