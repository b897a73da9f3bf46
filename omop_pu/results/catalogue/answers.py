"""The checks of an estimate that rests on charts or tests."""

from omop_pu.results.catalogue.steps import SAMPLE
from omop_pu.results.classes import COUNT, FREE, PRIVATE
from omop_pu.results.wording import Words

_SERVE = "omop-pu review serve {folder}"
_READ_AGAIN = (
    "Have a second reviewer read the charts that are queued for it, on the reviewers' page or in "
    "the sheet that `review estimate` last named."
)
_AS_A_SIGNAL = (
    "Verdicts from a machine, or from a file with persons who were not drawn, count as a signal, "
    "and neither as charts nor as a test."
)

ANSWERS = {
    "coded_outcomes": Words(
        "No chart was read, so only the coded risks and rates are given. They miss the uncoded "
        "cases, and count false codes and earlier cases. An arm that is looked at more will seem "
        "to have the higher risk.",
        step="Review charts to correct them.",
        limitation="The outcomes were not validated, so the risks and rates are those of the "
        "codes. Differences between groups may reflect detection as well as disease.",
        title="The outcomes were validated against charts",
        brief="codes alone",
    ),
    "coded_outcomes.stated": Words(
        "No chart was read. The corrected risks and rates rest on the sensitivity and PPV that "
        "were stated, and are no better than those.",
        step="Review charts to measure them in each arm.",
        limitation="The correction rests on an assumed sensitivity and PPV, which were not "
        "validated in these data.",
        brief="stated accuracy",
    ),
    "stated_accuracy_impossible": Words(
        "The stated sensitivity and PPV would give some group more new cases than it has persons, "
        "so it has no corrected figures.",
        step="Check the stated values against the coded risk.",
        urgent=True,
        brief="the stated accuracy is impossible",
    ),
    "undated_onsets": Words(
        "Over {share:%} of the charts with a yes have no onset, or one too vague to tell a new "
        "case from an earlier one. Each was settled by lot, which may bias the figures, and "
        "which the intervals do not allow for.",
        step="Give those charts an onset to the month, or the word earlier.",
        urgent=True,
        limitation="For many reviewed cases the onset was unknown, and was imputed.",
        title="The charts' onsets tell new cases from earlier ones",
        brief="many onsets are unknown",
        share=FREE,
    ),
    "methods_not_run": Words(
        "The estimators from records alone are calibrated for a prevalence, so none was run. "
        "Leave the choice of methods out of a study of new cases."
    ),
    "reference_unsettled": Words(
        "Some persons have only indeterminate results of the reference test, and count as "
        "untested.< Persons by what their records hold: {persons:about}.> If they are mostly "
        "positive or mostly negative, the estimate is biased.",
        step="Fill in or convert any results that cannot be read, or use a longer period.",
        limitation="Persons with only indeterminate results counted as untested.",
        persons=COUNT,
    ),
    "reference_unusable": Words(
        "The reference cannot be applied to these records, so a run would stop.",
        step="Give the study to `omop-pu check`, which says why.",
    ),
    "reference_test_absent": Words(
        "Nobody has a result of {tests}, so only the reference's other tests were used.",
        step="If the database has them under other codes, add those to the test's concept_ids.",
        limitation="Some tests of the reference were not recorded, so cases that only they show "
        "were missed.",
        tests=FREE,
    ),
    "reference_companions": Words(
        "These concepts are recorded almost only on the days of the reference test, so they were "
        "excluded from the features: {concepts}.",
        step="Add any other record that follows from the test to features.exclude_concept_ids.",
        concepts=FREE,
    ),
    "matches_nobody": Words(
        "The {whose} matches nobody in the population.",
        step="Check its cohort, its codes or its terms.",
        whose=FREE,
    ),
    "not_converged": Words(
        "The case model did not converge: the R-hat of its Markov chains is too high, so neither "
        "the estimate nor its interval can be trusted.",
        step="Quote the design-based estimate if there is one. Otherwise review more charts, or "
        "leave out signals and groups.",
        urgent=True,
        limitation="The case model did not converge.",
        title="The case model converged",
        brief="the model did not converge",
    ),
    "design_based_disagrees": Words(
        "The interval of the case model and that of the design-based estimate do not overlap. "
        "Either the readers erred, which only the model allows for, or the model does not fit.",
        step="Report both estimates. Adjudicate or read more charts to tell which is right.",
        limitation="The model's interval did not overlap that of the design-based estimate.",
        title="The model agrees with the design-based estimate",
        brief="the model and the design-based estimate disagree",
    ),
    "coded_test_negative": Words(
        "Many coded persons have a negative test. Either treatment made their results normal, or "
        "their codes are false. The estimate takes them as cases, and its lower limit allows for "
        "false codes.",
        step="To narrow the interval, review charts, state the codes' positive predictive value, "
        "or say whether the test overrules codes.",
        limitation="Many coded persons had a negative test, and may have been treated cases or "
        "non-cases.",
        title="Nearly all coded persons who were tested are positive",
        brief="many coded persons test negative",
    ),
    "regressions_dropped": Words(
        "The estimates have changed, and a stored regression could not be fitted again, so it was "
        "removed.< {error}>",
        step="Give its formula and any file to `omop-pu regress` again.",
        error=PRIVATE,
    ),
    "unresolved_disagreements": Words(
        "Reviewers gave different answers for some charts, and nobody has settled them.",
        step="Adjudicate them on the reviewers' page, or in the sheet of disagreements that "
        "`review estimate` last named.",
        urgent=True,
        command=_SERVE + " --adjudicate",
        limitation="Some charts on which the reviewers disagreed were not adjudicated.",
        title="Every disagreement between reviewers is settled",
        brief="unsettled disagreements",
    ),
    "pending_charts": Words(
        "Over {share:%} of the drawn charts are pending or marked unsure. The estimate rests on "
        "the others, and will move as they are read.",
        step="Finish the review, on the reviewers' page or in the sheets, and then run `review "
        "estimate`.",
        urgent=True,
        command=_SERVE,
        limitation="Some drawn charts< (over {share:%})> had no answer, and were taken as "
        "missing at random.",
        title="Nearly every drawn chart has been read",
        brief="charts are pending",
        share=FREE,
    ),
    "few_answers": Words(
        "Fewer than {minimum} persons have an answer from a chart or a test, so the estimate still "
        "rests mostly on the records.",
        step="Review more charts.",
        command=SAMPLE,
        limitation="Few persons< (under {minimum})> were validated, so the estimate rests mostly "
        "on the records.",
        title="Enough persons have an answer from a chart or a test",
        brief="few answers",
        minimum=FREE,
    ),
    "few_answers.group": Words(
        "Fewer than {minimum} persons of this group have an answer, so its estimate is mostly "
        "borrowed from the others.",
        step="Draw further charts from this group.",
        command=SAMPLE + "{groups}",
        brief="few answers, so mostly borrowed",
        minimum=FREE,
    ),
    "unavailable_charts": Words(
        "Over {share:%} of the drawn charts are unavailable or undecidable, and are taken as "
        "missing at random.",
        step="Quote the estimate if none of them is a case, and if all are, beside the interval.",
        limitation="Some drawn charts< (over {share:%})> were unavailable or undecidable, and "
        "were taken as missing at random.",
        title="Nearly every drawn chart was available",
        brief="unavailable charts",
        share=FREE,
    ),
    "one_reading": Words(
        "Nearly every chart was read once, so the reader's accuracy is unknown. Where cases are "
        "rare, a few false positives raise the estimate far.",
        step=_READ_AGAIN,
        urgent=True,
        command=_SERVE,
        limitation="The charts were read once, and the reader's accuracy was not measured.",
        title="The readers' accuracy is measured or stated",
        brief="the charts were read only once",
    ),
    "second_readings_due": Words(
        "Some charts still wait for their second reading, so false positives may remain among "
        "them.",
        step=_READ_AGAIN,
        urgent=True,
        command=_SERVE,
        limitation="Some of the planned second readings were not done.",
        title="Every second reading is done",
        brief="second readings are due",
    ),
    "undrawn_persons": Words(
        "Over {share:%} of the persons joined the population after the charts were drawn, and are "
        "taken to be like the others with the same records.",
        step="Draw a further wave, which will go to them first.",
        urgent=True,
        command=SAMPLE,
        limitation="Some persons< (over {share:%})> joined after the charts were drawn.",
        title="The charts were drawn from nearly everybody",
        brief="persons joined since the draw",
        share=FREE,
    ),
    "verdicts_are_a_signal": Words(
        _AS_A_SIGNAL + " Their accuracy is unknown, so alone they change no estimate.",
        step="Have people read a sample of charts, which measures them. If they come from a "
        "registry whose accuracy you know, give --as-test to `review estimate`.",
        command=SAMPLE,
    ),
    "verdicts_are_a_signal.with_charts": Words(
        _AS_A_SIGNAL + " They move the estimate only as far as the charts validate them.",
        step="Report their accuracy with the estimate. If none is given, draw more charts.",
    ),
    "verdicts_are_a_signal.of_a_model": Words(
        "A language model has read a sample of charts. Its accuracy is unknown until people read "
        "some of them, so it changes no estimate yet.",
        step="Draw charts for people to read.",
        command=SAMPLE,
    ),
    "outside_answers_unused": Words(
        "The verdicts that were declared a test are stored, and left out of the estimate. "
        "They cannot represent the others unless at least {minimum} unlabelled persons, of every "
        "kind, have one.",
        step="Draw charts at random.",
        command=SAMPLE,
        minimum=FREE,
    ),
    "reference_too_small": Words(
        "Fewer than {minimum} {whose} persons have a result of the reference test, so it was not "
        "used.",
        step="Check the test's concepts and threshold, use a longer period, or review charts.",
        limitation="Too few persons had a result of the reference test for it to be used.",
        title="Enough persons have a result of the reference test",
        minimum=FREE,
        whose=FREE,
    ),
    "untested_group": Words(
        "Over {share:%} of the {whose} persons belong to subgroups that are almost never tested. "
        "The tested cannot represent them, so the tests were not used.",
        step="Limit the population to persons who could be tested, or review charts.",
        limitation="Some subgroups were almost never tested, so the tests were not used.",
        title="Every subgroup is sometimes tested",
        share=FREE,
        whose=FREE,
    ),
    "tests_contradicted": Words(
        "The tests and the charts give prevalences whose intervals do not overlap. The chart "
        "review takes precedence, so the tests were not used.",
        step="Check that both look for the same condition, and check the test's stated accuracy.",
        limitation="The reference test disagreed with the chart review, and was not used.",
        title="The tests agree with the charts",
        brief="tests and charts disagree",
    ),
    "instrument_doubtful": Words(
        "The share of positive results is one that a test of the stated sensitivity and "
        "specificity could hardly give, so the estimate may be badly biased.",
        step="Check the test's stated sensitivity and specificity, and run again.",
        urgent=True,
        limitation="The test's results did not fit its assumed sensitivity and specificity.",
        title="The results fit the test's stated accuracy",
        brief="the test's accuracy is in doubt",
    ),
}
