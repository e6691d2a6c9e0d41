"""The papers' procedure: screen, scale and select on everyone, and only then cross-validate.

The held-out people have helped to choose the features, so this scores well on noise.
"""

import numpy as np

from neurosieve.methods.images import Array
from neurosieve.methods.validation.models import MODELS, build_estimator
from neurosieve.methods.validation.procedure import Trainer
from neurosieve.methods.validation.splits import train_and_test

SUBSET_SIZES = 16


def run_as_published(
    trainer: Trainer, target: Array, assignment: Array, seed: int
) -> tuple[Array, int]:
    """Scores in the shape of `assignment`, and how many features gave them."""
    sample, settings = trainer.sample, trainer.settings
    everyone = np.arange(len(target))
    inputs = np.hstack(
        [trainer.prepare(index, target, everyone)[1] for index in range(len(sample.features))]
    )
    model = build_estimator(settings, sample.continuous, seed)
    subsets = [np.ones(inputs.shape[1], dtype=bool)]
    if plain := MODELS[settings.model].selects_for:
        selector, options = model, dict(vars(model))
        if options.get("n_features_to_select", 1) is None:
            # Elimination ranks every feature, and the size that validates best is reported.
            selector.n_features_to_select = 1
            ranking = selector.fit_clean(inputs, target).ranking_
            sizes = np.unique(np.geomspace(1, ranking.max(), SUBSET_SIZES).round())
            subsets = [ranking <= size for size in sizes]
        else:
            subsets = [selector.fit_clean(inputs, target).support_]
        options["C"] = getattr(selector, "C_", None)
        alone = settings.model_copy(update={"model": plain, "model_options": options})
        model = build_estimator(alone, sample.continuous, seed)

    scores = np.empty((len(subsets), *assignment.shape))
    for fold in range(assignment.max() + 1):
        train, test = train_and_test(sample, assignment, fold)
        for index, subset in enumerate(subsets):
            model.fit_clean(inputs[np.ix_(train, subset)], target[train])
            scores[index, assignment == fold] = model.score_clean(inputs[np.ix_(test, subset)])
    losses = (scores - target) ** 2 if sample.continuous else (scores > 0) != target
    best = losses.mean(axis=(1, 2)).argmin()
    return scores[best], int(subsets[best].sum())
