"""A paragraph for a paper's methods section, which says only what this run did."""

from collections import defaultdict
from collections.abc import Iterator

from omop_pu.report.text import advice, basis, evidence, plain_words, wording
from omop_pu.report.text.references import WORKS
from omop_pu.report.text.strata_wording import by_factors, factor_names, has_warning, why_refused
from omop_pu.report.text.wording import listed, number
from omop_pu.results.models import Headline, MethodResult, SharedResults

NOT_BOOTSTRAPPED = ("km1", "km2", "tice", "pulsnar")
CODES_NAMED = 20


def methods_paragraph(results: SharedResults) -> str:
    parts = (_persons, _model, _review, _reference, _answers, _strata, _algorithms, _reporting)
    return wording.printable(" ".join(text for part in parts for text in part(results) if text))


def references(results: SharedResults, paragraph: str) -> list[str]:
    standard = wording.named_standard(results)
    cited = WORKS | ({standard.title: standard.source} if standard else {})
    return sorted(work for words, work in cited.items() if words in paragraph)


def methods_file(results: SharedResults) -> str:
    paragraph = methods_paragraph(results)
    lists = {
        "References": references(results, paragraph),
        "Limitations": advice.limitations(results),
    }
    blocks = ["\n".join([title, *map(wording.printable, x)]) for title, x in lists.items() if x]
    return "\n\n".join([paragraph, *blocks]) + "\n"


def _credited(results: SharedResults, method: str) -> str:
    citation = method in results.methods and results.methods[method].citation
    return wording.method_in_sentence(results, method) + (f" ({citation})" if citation else "")


def _persons(results: SharedResults) -> Iterator[str]:
    size = results.population.persons
    persons = "persons" if size is None else f"{size:,} persons"
    if not (study := results.study):
        yield f"We analysed a table of {persons}, in which a column marked those who were coded."
    else:
        asked = study.condition
        sample = "a random sample of " if has_warning(results, "sampled") else ""
        yield (
            f"We studied the {wording.measure(study, plain_words.condition(asked))} in a database "
            f"in the OMOP common data model, among {sample}{persons} "
            f"{plain_words.eligibility(study)}."
        )
        days = f" on at least {asked.min_code_days} days" if asked.min_code_days > 1 else ""
        rule = "a cohort entry overlapping" if asked.cohort else f"a matching record{days} in"
        yield f"Persons with {rule} the window ({wording.window(study)}) counted as coded."
        if not asked.cohort:
            yield f"The codes were {plain_words.codes(asked, CODES_NAMED)}."
    yield "All others were treated as unlabelled: a mix of uncoded cases and non-cases."


def _model(results: SharedResults) -> Iterator[str]:
    if classifier := results.classifier:
        own = ", without the condition's own records" if results.study else ""
        yield (
            "Boosted trees (Chen and Guestrin, 2016) scored each person's likeness to the coded, "
            "in five-fold "
            f"cross-validation on {wording.count(classifier.features)} features{own} "
            f"(AUC {number(classifier.auc)})."
        )
    if basis.basis_of(results) != "records":
        return
    if headline := results.prevalence.corrected:
        yield from _headline(results, headline)
    elif results.verdict == "not_estimable":
        why = why_refused(results)
        yield f"The uncoded cases could not be estimated{f' ({why})' if why else ''}."
    else:
        yield "The model's estimates are withheld, because they would reveal a small count."


def _headline(results: SharedResults, headline: Headline) -> Iterator[str]:
    prevalence, method = results.prevalence, results.methods.get(headline.method)
    yield (
        "The share of cases among the unlabelled was estimated from records alone by "
        f"positive-unlabelled learning, with {_credited(results, headline.method)}."
    )
    if evidence.follows_rule(results):
        yield f"That method was chosen by a fixed rule. {evidence.RULE}"
    elif results.headline_named:
        yield "We named that method ourselves, in place of the software's rule for choosing one."
    if headline.method == "repeat_codes":
        yield from _repeat_codes(method or MethodResult())
    if method and method.details.get("subsampled"):
        yield "That method used a random subsample of the persons."
    if method and method.details.get("weights") == "repeat codes":
        yield (
            "Coded persons were weighted by their odds of having been missed, from a truncated "
            "negative binomial model of their repeat codes."
        )
    if method and headline.method != "repeat_codes" and (removal := method.label_removal):
        yield (
            "Bias was assessed by label removal (Kumar, Schneider, Moomtaheen and others with "
            "Lambert): the labels of 10 to 40% of the coded were removed and the analysis "
            f"repeated. The slope of cases found on labels removed was {wording.slope(removal)}, "
            f"and the uncoded cases were divided by {number(removal.shrunk_slope)}, that slope "
            "shrunk toward 1."
        )
    rough = headline.method in NOT_BOOTSTRAPPED
    origin = "the label-removal repeats" if rough else "a bootstrap of the persons"
    # Runs stored without this interval had no model error either.
    if prevalence.coding_sensitivity_interval:
        origin += ", with an allowance for model error"
    yield f"The 95% interval of this model-estimated prevalence comes from {origin}."
    if (ppv := prevalence.positive_predictive_value) < 1:
        yield f"It was multiplied by an assumed positive predictive value of {100 * ppv:.4g}%."
    else:
        yield "Every coded person was assumed to be a case."
    if plausible := prevalence.plausible:
        yield evidence.range_basis(plausible)
        if plausible.too_wide:
            yield "That range was too wide for the records alone to give a usable figure."
    others = [
        _credited(results, name)
        for name, each in results.methods.items()
        if name != headline.method and not each.error
    ]
    if others:
        yield f"For comparison we ran {listed(others)}."
    yield _verdict(results)


def _verdict(results: SharedResults) -> str:
    verdict, _ = wording.VERDICTS[results.verdict]
    return f"The software's checks gave the verdict “{verdict.lower()}”."


def _repeat_codes(method: MethodResult) -> Iterator[str]:
    yield (
        "The ratios between the numbers of persons coded on successive numbers of days were "
        "extended by regression to the cases with too few code days to count as coded."
    )
    if method.details.get("limit") == "scores":
        yield "The count was limited by the number of unlabelled who resembled the barely coded."
    if removal := method.label_removal:
        yield (
            "It was validated by thinning: 25 and 50% of the code days were dropped at random. The "
            f"slope of cases found on labels lost was {wording.slope(removal)}; the count was not "
            "divided by it."
        )


def _strata(results: SharedResults) -> Iterator[str]:
    if groups := by_factors(results.strata):
        yield f"Results were stratified {'; '.join(f'by {factor_names(by)}' for by in groups)}."
    estimated = [(row.levels, row.prevalence.corrected) for row in results.strata]
    on_answers = basis.basis_of(results) != "records"
    if on_answers and any(found and found.basis != "records" for _, found in estimated):
        yield (
            "Strata borrowed from each other's answers through a logistic curve in the score and "
            "the groups, and were made to agree with the total."
        )
    elif not on_answers and any(found and set(levels) != {"year"} for levels, found in estimated):
        yield (
            "Within each stratum that was large enough, uncoded cases were estimated from the "
            "repeat codes if those gave their total and otherwise with the ROC mixture, and scaled "
            "to agree with that total."
        )
    years: dict[str, set[str]] = defaultdict(set)
    for levels, found in estimated:
        if found and "year" in levels:
            years[wording.method_in_sentence(results, found.method)].add(levels["year"])
    if years:
        used = listed(f"{name} in {listed(sorted(each))}" for name, each in years.items())
        yield (
            "Each calendar year was analysed as a study of its own, without label removal, with "
            f"{used}."
        )
    if years and on_answers:
        yield "The years rest on records alone, and were not calibrated."
    if results.trends:
        yield "Trends are ratios of the last year to the first, on a log-linear fit to whole years."
    if results.differences:
        yield "Differences between strata were not adjusted for multiple comparisons."
    if any(each.standardised for each in results.differences):
        yield "Groups were also compared after weighting both to their joint mix of age and sex."
    standard = results.prevalence.standardised
    if results.study and standard and standard.coded:
        by_sex = any(cell.sex for cell in results.study.strata.standard_population)
        title = wording.standard_title(results)
        yield f"Prevalence was also directly standardised by age{' and sex' * by_sex} to {title}."


def _review(results: SharedResults) -> Iterator[str]:
    if review := results.review:
        waves = f" in {review.waves} waves" * (review.waves > 1)
        yield (
            f"A stratified random sample of {wording.count(review.sampled)} charts was "
            f"drawn for review{waves}, and the answers were weighted by their sampling "
            "probabilities."
        )
        if review.read_twice:
            kappa = "" if review.kappa is None else f" (kappa {number(review.kappa)})"
            yield f"Two reviewers answered {review.read_twice:,} of the charts{kappa}."


def _reference(results: SharedResults) -> Iterator[str]:
    if not (test := results.reference):
        return
    yield evidence.test_rule(results)
    if basis.basis_of(results) != "reference":
        yield "The reported prevalence does not rest on that test."
        return
    yield (
        "The tested were taken to be like the untested with the same records (Begg and Greenes, "
        "1983), and the prevalence was estimated by augmented inverse probability weighting, with "
        "models of who was tested and of who was positive."
    )
    if min(test.sensitivity, test.specificity) < 1:
        yield (
            f"It was corrected for a sensitivity of {wording.stated_percent(test.sensitivity)} and "
            f"a specificity of {wording.stated_percent(test.specificity)} (Rogan and Gladen, 1978)."
        )
    else:
        yield "The test was assumed to make no error."
    if basis.assumes_ppv(results):
        ppv = wording.stated_percent(basis.stated_ppv(results))
        yield f"Of the coded persons, {ppv} were assumed to be cases."


def _answers(results: SharedResults) -> Iterator[str]:
    if (rests_on := basis.basis_of(results)) == "records":
        return
    if results.prevalence.corrected:
        yield f"The reported prevalence rests on {basis.source(results)}."
        yield evidence.answers_range(rests_on)
    else:
        yield "The estimate from those answers is withheld, because it would reveal a small count."
    yield _verdict(results)
    if model := results.prevalence.from_records:
        yield (
            "For comparison, the prevalence was also estimated from records alone by "
            f"positive-unlabelled learning, with {_credited(results, model.method)}."
        )
    elif basis.records_verdict(results) == "not_estimable":
        yield "Records alone gave no estimate."


def _algorithms(results: SharedResults) -> Iterator[str]:
    if results.algorithms:
        modelled = basis.basis_of(results) == "records"
        source = "the model's probabilities alone" if modelled else basis.source(results)
        yield f"The accuracy of each phenotype algorithm was judged by {source}."


def _reporting(results: SharedResults) -> Iterator[str]:
    yield wording.disclosure(results)
    if results.versions:
        software = listed(f"{name} {version}" for name, version in results.versions.items())
        yield f"The analysis used {software}, with seed {results.seed}."
