"""The models that can be named, and how settings become an estimator."""

import inspect
from dataclasses import dataclass, field
from functools import cache
from pkgutil import resolve_name
from typing import Any

from neurosieve.methods.errors import InputError, listed
from neurosieve.methods.learning import core
from neurosieve.methods.validation.settings import LearningSettings, ModelName


@dataclass(frozen=True)
class Model:
    description: str
    """For the methods paragraph; {} is the model that it selects for."""
    classifier: str
    """As module:class, in `learning.core`. Only the model in use is imported."""
    regressor: str | None = None
    selects_for: ModelName | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    widest: int = 100_000
    """Input with more columns is screened, by default down to `screened_to`."""
    screened_to: int = 20_000


def _sequential(description: str, direction: str, floating: bool) -> Model:
    arguments = {"direction": direction, "floating": floating}
    return Model(
        f"{{}} on features chosen by {description}",
        "sequential:SequentialSVM",
        None,
        "svm",
        arguments,
        64,
        50,
    )


def _filter(description: str, criterion: str) -> Model:
    arguments = {"criterion": criterion}
    return Model(
        f"{{}} on features filtered by {description}",
        "filters:FilterSVM",
        None,
        "svm",
        arguments,
        10_000,
        5000,
    )


MODELS: dict[ModelName, Model] = {
    "sbe-svm": _sequential("sequential backward elimination", "backward", False),
    "sfs-svm": _sequential("sequential forward selection", "forward", False),
    "sffs-svm": _sequential("floating forward selection (Pudil et al. 1994)", "forward", True),
    "sbfs-svm": _sequential("floating backward selection (Pudil et al. 1994)", "backward", True),
    "ttest-svm": _filter("a t-test", "ttest"),
    "fdr-svm": _filter("a t-test's false discovery rate", "fdr"),
    "fscore-svm": _filter("F-score", "fscore"),
    "gini-svm": _filter("Gini importance", "gini"),
    "svm": Model("a linear support vector machine", "svm:LinearSVM", "linear:LinearSVR"),
    "svm-rfe": Model(
        "{} with recursive feature elimination (Guyon et al. 2002)",
        "svm_rfe:SVMRFE",
        selects_for="svm",
        widest=4096,
        screened_to=2048,
    ),
    "rfe-rf": Model(
        "{} with recursive feature elimination",
        "forest:ForestRFE",
        "forest:ForestRFERegressor",
        selects_for="rf",
        widest=1024,
        screened_to=500,
    ),
    "rf": Model(
        "a random forest (Breiman 2001)",
        "forest:Forest",
        "forest:ForestRegressor",
        widest=10_000,
        screened_to=2000,
    ),
    "knn": Model(
        "k nearest neighbours",
        "neighbours:KNN",
        "neighbours:KNNRegressor",
        widest=10_000,
        screened_to=2000,
    ),
    "fnn": Model(
        "a feed-forward neural network", "network:FeedForward", widest=200, screened_to=100
    ),
    "ga-ann": Model(
        "{} on features chosen by a genetic search",
        "network:GeneticMLP",
        selects_for="fnn",
        widest=200,
        screened_to=100,
    ),
    "linear": Model("a linear model with a ridge penalty", "linear:Ridge", "linear:RidgeRegressor"),
}


def is_forest(name: ModelName) -> bool:
    return "rf" in (name, MODELS[name].selects_for)


def describe_model(name: ModelName) -> str:
    model = MODELS[name]
    return model.description.format(model.selects_for and MODELS[model.selects_for].description)


@cache
def estimator_class(name: ModelName, continuous: bool) -> Any:
    place = MODELS[name].regressor if continuous else MODELS[name].classifier
    if place is None:
        able = listed(name for name, model in MODELS.items() if model.regressor)
        raise InputError(f"{name} is a classifier. For a continuous target, choose from {able}.")
    return resolve_name(f"{core.__name__}.{place}")


def named_estimator(class_name: str) -> Any:
    """One of the models' classes, and never anything else that a file might name."""
    for name, model in MODELS.items():
        for continuous, place in ((False, model.classifier), (True, model.regressor)):
            if place and place.endswith(f":{class_name}"):
                return estimator_class(name, continuous)
    raise KeyError(class_name)


@cache
def argument_names(name: ModelName, continuous: bool) -> frozenset[str]:
    return frozenset(inspect.signature(estimator_class(name, continuous)).parameters)


def build_estimator(settings: LearningSettings, continuous: bool, seed: int) -> Any:
    """An unfitted estimator, for classes coded 0 and 1 or for a continuous target."""
    weights = {"balanced": "balanced", "none": None}
    weight = settings.class_weight
    offered = {
        "C": settings.C,
        "class_weight": weights[weight] if isinstance(weight, str) else {0: 1.0, 1: weight},
        "balanced": weight != "none",
        "random_state": seed,
        **MODELS[settings.model].arguments,
        **settings.model_options,
    }
    known = argument_names(settings.model, continuous)
    arguments = {name: value for name, value in offered.items() if name in known}
    return estimator_class(settings.model, continuous)(**arguments)


def check_models(settings: LearningSettings, continuous: bool) -> None:
    """Each model must suit the target, and each option must belong to one of the models."""
    known = set().union(*(argument_names(name, continuous) for name in settings.models))
    known -= {"C", "class_weight", "random_state"}
    if unknown := sorted(set(settings.model_options) - known):
        raise InputError(
            f"{listed(unknown)} is not among the model_options of {listed(settings.models)}:"
            f" {listed(sorted(known), 20) or 'there are none'}."
        )
