"""Plain NumPy versions of what the package computes, and shared inputs."""

import itertools
from pathlib import Path

import numpy as np
from click.testing import CliRunner

from pipeline import GraphFamily
from pipeline.cli import main

DATA = Path(__file__).parent / "data"
ROOT = Path(__file__).parents[1]
RR = GraphFamily(family="regular", degree=3, coupling=0.4, signs="random")
GRID = GraphFamily(family="grid", coupling=0.2)

# Each loss and its slope, as functions of the margin. A new loss needs both.
VALUES = {
    "linear": lambda x: (1 - x) ** 2 / 2,
    "logistic": lambda x: np.logaddexp(0, -2 * x),
    "screening": lambda x: np.exp(-x),
}
SLOPES = {
    "linear": lambda x: x - 1,
    "logistic": lambda x: np.tanh(x) - 1,
    "screening": lambda x: -np.exp(-x),
}


def enumerate_states(model):
    states = np.array(list(itertools.product([1, -1], repeat=model.n)), float)
    logs = ((states @ model.couplings) * states).sum(axis=1) / 2 + states @ model.fields
    weights = np.exp(logs - logs.max())
    return states, weights / weights.sum()


def violation(fit, X, weights=None):
    """How far an IsingLasso is from the optimality conditions of its problem."""
    X, B = X.astype(float), fit.neighborhoods_.toarray()
    shares = np.full(len(X), 1 / len(X)) if weights is None else weights / weights.sum()
    residuals = SLOPES[fit.loss](X * (X @ B.T + fit.fields_)) * X * shares[:, None]
    gradients = residuals.T @ X
    np.fill_diagonal(gradients, 0)
    distances = np.where(B != 0, abs(gradients + fit.lam * np.sign(B)), abs(gradients) - fit.lam)
    return max(distances.max(), abs(residuals.sum(axis=0)).max() * fit.fit_fields)


def edge_set(fit):
    return {
        frozenset(pair) for pair in zip(fit.edges_["source"], fit.edges_["target"], strict=True)
    }


def command(*arguments, fails=False):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.output
