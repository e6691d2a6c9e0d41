"""Levenberg-Marquardt training with Bayesian regularisation (Foresee and Hagan 1997).

The network has one hidden layer and one output, all tanh: the sigmoid scaled to run from -1 to 1.
Its weights are one vector: each hidden unit's (bias last), and then the output's (bias last).
The normal equations are solved over the weights or over the subjects, whichever are fewer.
"""

import numpy as np

from neurosieve.methods.learning.core.compiler import kernel
from neurosieve.methods.learning.core.lapack import cross_product, solve_in_place, trace_of_inverse

WARM_UP = 3
"""Epochs before the decay is first estimated: untrained weights would be judged useless."""
FIRST_DECAY = 1.0
LEAST_DECAY = 0.3
"""A saturated output fits any labels, and the evidence would then lower the decay without end."""
CONVERGED = 1e-3
"""The relative fall of the objective, in one epoch, at which training stops."""


def initial_weights(n_features: int, units: int, rng: np.random.Generator) -> np.ndarray:
    """For standardised features. The first layer is small, as the data may never correct it."""
    hidden = rng.normal(0, 0.3 / np.sqrt(n_features + 1), units * (n_features + 1))
    return np.concatenate([hidden, rng.normal(0, 1 / np.sqrt(units), units), [0.0]])


@kernel
def _tanh(value: float) -> float:
    """Several times faster than the C library's, whose care near zero is not needed here."""
    return 1.0 - 2.0 / (1.0 + np.exp(2.0 * value))


@kernel
def forward(X: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hidden units' activations, and the output, for each row."""
    n, p = X.shape
    units = (len(weights) - 1) // (p + 2)
    hidden, output = np.empty((n, units)), np.empty(n)
    for i in range(n):
        total = weights[-1]
        for k in range(units):
            incoming = weights[k * (p + 1) :]
            drive = incoming[p]
            for j in range(p):
                drive += incoming[j] * X[i, j]
            hidden[i, k] = _tanh(drive)
            total += weights[units * (p + 1) + k] * hidden[i, k]
        output[i] = _tanh(total)
    return hidden, output


@kernel
def jacobian(
    X: np.ndarray, scales: np.ndarray, weights: np.ndarray, hidden: np.ndarray, output: np.ndarray
) -> np.ndarray:
    """Of each row's output, times its scale, in the weights."""
    p, units = X.shape[1], hidden.shape[1]
    slopes = np.empty((len(X), len(weights)))
    for i in range(len(X)):
        outer = scales[i] * (1.0 - output[i] * output[i])
        slopes[i, -1] = outer
        for k in range(units):
            slopes[i, units * (p + 1) + k] = outer * hidden[i, k]
            inner = outer * weights[units * (p + 1) + k] * (1.0 - hidden[i, k] * hidden[i, k])
            incoming = slopes[i, k * (p + 1) :]
            incoming[p] = inner
            for j in range(p):
                incoming[j] = inner * X[i, j]
    return slopes


@kernel
def effective_parameters(normal: np.ndarray, decay: float) -> float:
    """MacKay's gamma: how many directions the data, and not the decay, determine."""
    return len(normal) - decay * trace_of_inverse(normal, decay)


@kernel
def _errors(y: np.ndarray, scales: np.ndarray, output: np.ndarray) -> np.ndarray:
    errors = np.empty(len(y))
    for i in range(len(y)):
        errors[i] = scales[i] * (y[i] - output[i])
    return errors


@kernel
def _step(slopes: np.ndarray, normal: np.ndarray, descent: np.ndarray, ridge: float) -> np.ndarray:
    """Solve (J'J + ridge) step = descent, by Woodbury's identity if `normal` is JJ'."""
    if len(normal) == len(descent):
        step = descent.copy()
        solve_in_place(normal, ridge, step)
        return step
    by_subject = np.dot(slopes, descent)
    solve_in_place(normal, ridge, by_subject)
    step = np.dot(by_subject, slopes)
    for j in range(len(step)):
        step[j] = (descent[j] - step[j]) / ridge
    return step


@kernel
def train(
    X: np.ndarray, y: np.ndarray, scales: np.ndarray, weights: np.ndarray, epochs: int
) -> np.ndarray:
    """Minimise the squares of `scales` times the errors, plus a decay that the evidence sets."""
    # Past |X'y|, zero weights become a minimum, and the network a constant.
    pull = np.dot(_errors(y, scales, np.zeros(len(y))) * scales, X)
    most_decay = np.sqrt(np.dot(pull, pull)) / 2
    decay, damping = FIRST_DECAY, 1.0
    hidden, output = forward(X, weights)
    errors = _errors(y, scales, output)
    for epoch in range(epochs):
        slopes = jacobian(X, scales, weights, hidden, output)
        normal = cross_product(slopes)
        misfit, size = np.dot(errors, errors), np.dot(weights, weights)
        if epoch >= WARM_UP:
            used = effective_parameters(normal, decay)
            decay = max(min(used * misfit / ((len(y) - used) * size), most_decay), LEAST_DECAY)
        descent = np.dot(errors, slopes)
        for j in range(len(weights)):
            descent[j] -= decay * weights[j]
        before = misfit + decay * size
        while True:
            trial = _step(slopes, normal, descent, decay + damping)
            for j in range(len(weights)):
                trial[j] += weights[j]
            hidden, output = forward(X, trial)
            errors = _errors(y, scales, output)
            after = np.dot(errors, errors) + decay * np.dot(trial, trial)
            if after < before:
                break
            if damping > 1e10:
                return weights
            damping = max(4 * damping, decay)
        weights, damping = trial, damping / 4
        if epoch >= WARM_UP and before - after < CONVERGED * before:
            break
    return weights
