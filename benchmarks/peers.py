"""The same regressions by other libraries, each called in the fastest way that we found.

Each takes ±1 rows and returns (nodes, N + 1) coefficients in our convention, the field last. A node
is kept out of its own regression by zeroing its column in place, which spares a copy of the data.
"""

import adelie
import numpy as np
import skglm
from sklearn.linear_model import Lasso, LogisticRegression, lasso_path

from benchmarks.common import timed
from benchmarks.glmnet import glmnet


def _each_node(X, nodes, regress):
    design, rows = np.asfortranarray(X, float), []
    for node in nodes:
        target = design[:, node].copy()
        design[:, node] = 0
        rows.append(regress(design, target))
        design[:, node] = target
    return np.array(rows)


def sklearn_gram(X, lam, nodes):
    design = np.asfortranarray(X, float)
    means = design.mean(axis=0)
    design -= means
    gram, rows = design.T @ design, np.empty((len(nodes), len(means) + 1))
    for row, node in zip(rows, nodes, strict=True):
        saved = gram[node].copy()
        gram[node] = gram[:, node] = 0
        products = saved.copy()
        products[node] = 0
        options = {"precompute": gram, "Xy": products, "check_input": False, "copy_X": False}
        row[:-1] = lasso_path(
            design, design[:, node], alphas=[lam], tol=1e-7, max_iter=10**5, **options
        )[1][:, 0]
        row[-1] = means[node] - means @ row[:-1]
        gram[node] = gram[:, node] = saved
    return rows


def sklearn_per_node(X, loss, lam, nodes):
    def regress(design, target):
        if loss == "linear":
            fit = Lasso(lam, tol=1e-7, max_iter=10**5).fit(design, target)
            return np.append(fit.coef_, fit.intercept_)
        # liblinear penalises the intercept, less so the larger its column is.
        fit = LogisticRegression(
            C=2 / (lam * len(X)), l1_ratio=1, solver="liblinear", tol=1e-6, intercept_scaling=1000
        ).fit(design, target)
        return np.append(fit.coef_, fit.intercept_) / 2

    return _each_node(X, nodes, regress)


def skglm_per_node(X, loss, lam, nodes):
    def regress(design, target):
        scale = 1 if loss == "linear" else 2
        kind = skglm.Lasso if loss == "linear" else skglm.SparseLogisticRegression
        fit = kind(lam / scale, tol=1e-7, max_iter=200).fit(design, target)
        return np.append(fit.coef_, fit.intercept_) / scale

    return _each_node(X, nodes, regress)


def adelie_per_node(X, loss, lam, nodes):
    def regress(design, target):
        scale = 1 if loss == "linear" else 2
        family = (
            adelie.glm.gaussian(target)
            if loss == "linear"
            else adelie.glm.binomial((target + 1) / 2)
        )
        options = {"tol": 1e-12, "irls_tol": 1e-12, "early_exit": False, "progress_bar": False}
        fit = adelie.grpnet(design, family, lmda_path=np.array([lam / scale]), **options)
        if not len(fit.intercepts):  # it gave up
            return np.full(design.shape[1] + 1, np.nan)
        return np.append(fit.betas[-1].toarray(), fit.intercepts[-1]) / scale

    return _each_node(X, nodes, regress)


def time_peers(X, loss, lam, nodes):
    """Seconds for all nodes, and the coefficients of `nodes`. Per-node times are scaled up."""
    n = X.shape[1]
    for name, peer in (
        ("scikit-learn", sklearn_per_node),
        ("skglm", skglm_per_node),
        ("adelie", adelie_per_node),
    ):
        setup, _ = timed(lambda: np.asfortranarray(X, float), 0)
        seconds, rows = timed(lambda peer=peer: peer(X, loss, lam, nodes), 0)
        yield name, setup + (seconds - setup) * n / len(nodes), rows
    seconds, rows = glmnet(X, loss, lam, nodes)
    yield "glmnet", seconds * n / len(nodes), rows
    if loss == "linear":
        seconds, rows = timed(lambda: sklearn_gram(X, lam, range(n)), 0)
        yield "scikit-learn, shared Gram", seconds, rows[nodes]
