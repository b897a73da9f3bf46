"""The warnings about what is shared, and about runs that are compared."""

from omop_pu.results.catalogue.steps import SAMPLE
from omop_pu.results.classes import FREE
from omop_pu.results.wording import Words

COMPARISON = {
    "same_persons": Words(
        "These runs may be of the same persons: {runs:; }. If they are, their counts can be "
        "subtracted to reveal small ones. Have such runs reviewed for disclosure together.",
        runs=FREE,
    ),
    "pooled_from_records": Words(
        "The sites' estimates rest on records alone, and their error does not average out, so the "
        "pooled interval is no narrower than a site's. Review charts at some of the sites."
    ),
    "strata_not_pooled": Words(
        "These strata are not pooled, since no two sites estimate them: "
        "{strata:; }. Use wider strata, or add sites.",
        strata=FREE,
    ),
    "terms_not_pooled": Words(
        "Some terms of these factors are not pooled, since their reference levels differ between "
        "sites or are not known, or they rest on a spline: {terms:; }. Name one reference level "
        'at every site, as in C(race, Treatment("White")), and fit the regression again.',
        terms=FREE,
    ),
    "too_few_sites": Words(
        "No two sites have an estimate, so nothing is pooled. Add sites, or review charts."
    ),
    "other_version": Words(
        "The study was packed with omop-pu {packed}, and this is {installed}, so its figures may "
        "not be comparable with other sites'. Install {packed}, or tell the study's coordinator.",
        brief="packed with another version",
        packed=FREE,
        installed=FREE,
    ),
    "sites_left_out": Words(
        "The pooled estimate leaves out {sites:; }. Name them when you report it.", sites=FREE
    ),
    "sites_differ": Words(
        "There is heterogeneity between the sites. Quote the prediction interval with the mean."
    ),
    "risks_not_pooled": Words(
        "The sites' risks run over different numbers of days, and only those that run alike are "
        "pooled. To pool them all, set the end of [follow_up] to {days} or less at every site.",
        days=FREE,
    ),
    "definition_unchecked": Words(
        "Shared results do not say how a table's label or a cohort table was defined. Check "
        "yourself that every site used the same definition."
    ),
}

SHARING = {
    "review_outdated": Words(
        "An earlier chart review is left out, because its ids no longer mean the same persons. "
        "Its files are kept.",
        step="Move private/review/ away, and draw a new sample.",
        command=SAMPLE,
    ),
    "review_outdated.some_persons": Words(
        "Some ids of the chart review now have another sex or age, so they mean other persons. "
        "The answers that were given for them are left out, and the others count.",
        step="Check that the CDM was meant to change so.",
    ),
    "review_outdated.other_study": Words(
        "The reused run has a chart review, which was not taken over, because it is of another "
        "condition or period or of other persons, or because this run has a sample of its own.",
        step="Draw charts for this study, unless it has some.",
        command=SAMPLE,
    ),
    "small_cells": Words(
        "The number of coded or of unlabelled persons is too small to share, so it is hidden, with "
        "every rate that would reveal it.",
        step="Widen the study until its counts can be shared.",
        urgent=True,
        brief="small counts hidden",
    ),
    "small_cells.hidden_group": Words(
        "The rates are hidden, since this group has few coded or unlabelled persons, or one person "
        "has much of the sampling weight of a group like it. Use wider groups, or trim "
        "the weights if you gave any.",
        brief="small counts hidden",
    ),
}
