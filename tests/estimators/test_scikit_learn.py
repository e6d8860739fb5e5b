import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from pipeline import IsingLasso, IsingSelector
from references import RR

pytestmark = pytest.mark.filterwarnings("ignore::pipeline.errors.DataWarning")


def binarised(X):
    """scikit-learn's checks pass real numbers. Anything else goes through as it is."""
    if sparse.issparse(X):
        return X.astype(bool)
    values = np.asarray(X)
    if values.ndim != 2 or values.dtype.kind not in "iufO" or not values.size:
        return X
    values = values.astype(float)
    bits = np.where(np.isfinite(values), np.floor(np.nan_to_num(values, posinf=0) * 7) % 2, values)
    return pd.DataFrame(bits, columns=X.columns) if isinstance(X, pd.DataFrame) else bits


class Binarising:
    def fit(self, X, y=None, sample_weight=None):
        return super().fit(binarised(X), y, sample_weight)

    def score(self, X, y=None, sample_weight=None):
        return super().score(binarised(X), y, sample_weight)


class BinarisingLasso(Binarising, IsingLasso):
    pass


class BinarisingSelector(Binarising, IsingSelector):
    def predict_proba(self, X):
        return super().predict_proba(binarised(X))


def inapplicable_checks(estimator):
    checks = [f"check_estimator_sparse_{kind}" for kind in ("array", "matrix")]
    reason = "the check takes whatever has predict_proba for a classifier"
    return dict.fromkeys(checks if hasattr(estimator, "predict_proba") else [], reason)


@parametrize_with_checks(
    [BinarisingLasso(), BinarisingSelector(weights="counts")],
    expected_failed_checks=inapplicable_checks,
)
def test_estimator_checks(estimator, check):
    check(estimator)


FRAME = pd.DataFrame(RR.build(20, 0).sample(600, seed=0)).add_prefix("item ")


@pytest.mark.parametrize("estimator", [IsingSelector(), IsingLasso("logistic")])
def test_the_model_follows_edited_couplings(estimator):
    fit = estimator.fit(FRAME.iloc[:, :10])
    assert fit.to_model().couplings.nnz
    fit.couplings_ = 0 * fit.couplings_
    assert fit.to_model().couplings.nnz == 0


def test_the_selectors_score_follows_edited_parameters():
    fit = IsingSelector().fit(FRAME)
    fit.couplings_ = 0 * fit.couplings_
    fit.fields_ = np.zeros(20)
    assert fit.score(FRAME) == pytest.approx(-np.log(2))


def test_grid_search_finds_a_middling_penalty():
    search = GridSearchCV(IsingLasso("logistic"), {"lam": [1e-4, 0.04, 0.6]}, cv=3).fit(FRAME)
    assert search.best_params_ == {"lam": 0.04}


@pytest.mark.parametrize("estimator", [IsingLasso(), IsingSelector()])
def test_names_carry_through(estimator):
    fit = pickle.loads(pickle.dumps(estimator.fit(FRAME)))
    assert (
        list(fit.feature_names_in_)
        == list(fit.to_networkx())
        == list(fit.to_model().names)
        == list(FRAME)
    )
    assert fit.to_networkx().number_of_edges() == fit.couplings_.nnz / 2
    with pytest.raises(ValueError, match="same order"):
        fit.score(FRAME.iloc[:, ::-1])
