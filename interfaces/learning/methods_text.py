"""The methods paragraph of an analysis, from what it really did."""

from typing import Any

import numpy as np

from neurosieve.methods.errors import counted, listed
from neurosieve.methods.validation.cohort import Cohort
from neurosieve.methods.validation.evaluation import Evaluation
from neurosieve.methods.validation.models import argument_names, describe_model
from neurosieve.methods.validation.settings import LearningSettings


def describe_analysis(cohort: Cohort, settings: LearningSettings, found: Evaluation) -> str:
    sentences = [
        _model(cohort, settings),
        f"It was validated by {describe_folds(found.summary['folds'])}.",
        f"Fitted on each training fold alone were: {'; '.join(_steps(cohort, settings, found))}.",
        "Intervals are 95% percentile intervals of a bootstrap over people."
        if cohort.sample.continuous
        else "Intervals are 95% score intervals (Wilson 1927; Newcombe 2006).",
    ]
    test = found.summary["permutations"]
    if test["count"]:
        sentences.append(
            f"The whole procedure was rerun on {counted(test['count'], 'permutation')} of the"
            f" target{' within site' * test['within_site']} (Ojala and Garriga 2010)."
        )
    if found.summary["baselines"].keys() - {"mean"}:
        sentences.append("Baselines are ridge models of the columns that they name.")
    return " ".join(sentences)


def describe_folds(folds: dict[str, Any]) -> str:
    if folds["cv"] == "kfold":
        repeated = f" ({folds['repeats']} repeats)" * (folds["repeats"] > 1)
        return f"stratified {folds['count']}-fold cross-validation{repeated}"
    return f"leave-one-{'site' if folds['cv'] == 'site' else 'person'}-out cross-validation"


def _model(cohort: Cohort, settings: LearningSettings) -> str:
    target = cohort.target
    takes = argument_names(settings.model, target.continuous)
    details = [
        f"{name} = {value}" for name, value in settings.model_options.items() if name in takes
    ]
    if "C" in takes:
        costs = [f"{cost:g}" for cost in np.atleast_1d(settings.C)]
        details.append(f"C = {costs[0]}" if len(costs) == 1 else f"C among {listed(costs, 20)}")
    if "class_weight" in takes and settings.class_weight != "none":
        balanced = settings.class_weight == "balanced"
        weighted = f"{target.positive} weighted by {settings.class_weight}"
        details.append("balanced class weights" if balanced else weighted)
    aim = (
        f"predict {target.column}"
        if target.continuous
        else f"tell {target.positive} from {target.negative}"
    )
    options = f", with {', '.join(details)}" * bool(details)
    return f"To {aim}, the model was {describe_model(settings.model)}{options}."


def _steps(cohort: Cohort, settings: LearningSettings, found: Evaluation) -> list[str]:
    sets, covariates = cohort.sample.features, ", ".join(cohort.covariates)
    steps = []
    if any(features.kind == "covariance" for features in sets):
        steps.append("the reference of a tangent-space embedding (Varoquaux et al. 2010)")
    for screening in found.summary["screening"]:
        if screening["method"] != "none":
            adjusted = f" adjusted for {covariates}" * bool(covariates)
            steps.append(f"a GLM screening{adjusted}, which kept {_kept(screening, settings)}")
    if any(np.isnan(row).any() for features in sets for row in features.values):
        steps.append("the means that replace missing values")
    if settings.harmonisation == "combat":
        steps.append("site harmonisation by ComBat (Johnson et al. 2007)")
    if covariates and settings.regress_covariates:
        steps.append(f"the regression of {covariates} out of the features")
    if settings.scaling != "none":
        steps.append("standardisation" if settings.scaling == "standard" else "min-max scaling")
    steps.append("the model, with every choice that it makes")
    if len(sets) > 1:
        steps.append(f"the stacking of {len(sets)} feature sets' models (Breiman 1996)")
    return steps


def _kept(screening: dict[str, Any], settings: LearningSettings) -> str:
    threshold = f"{settings.screening_threshold:g}"
    return {
        "best": f"the best {screening['keep']:,} of {screening['columns']:,} features",
        "p": f"the features with p < {threshold}",
        "fdr": f"the features with a false discovery rate below {threshold}",
        "clusters": f"the means of clusters of at least {settings.cluster_mm3:g} mm³ at"
        f" p < {threshold}",
    }[screening["method"]]
