"""What both estimators share: taking tables and weights, scoring, and converting the result."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from pipeline.data.coding import Coding
from pipeline.errors import require
from pipeline.models import IsingModel
from pipeline.solvers.losses import loss_derivatives

if TYPE_CHECKING:
    import networkx as nx

_CELLS_AT_ONCE = 2**20


def row_weights(sample_weight: Any, m: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.array(sample_weight, np.float64)
    require(
        weights.shape == (m,),
        f"the weights must be one for each of the {m} rows; got shape {weights.shape}",
    )
    require(
        np.isfinite(weights).all() and weights.min() >= 0,
        "the weights must be finite and not negative",
    )
    require(weights.any(), "the weights are all zero; at least one must be positive")
    return weights


class NetworkEstimator(BaseEstimator):
    """Subclasses set `couplings_`, `fields_`, `_coding` and `_means` when they are fitted."""

    couplings_: sparse.csr_array
    fields_: np.ndarray
    _coding: Coding
    _means: np.ndarray

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _as_table(self, X: Any, *, reset: bool) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            require(len(X), "the table has no rows")
            require(
                X.columns.is_unique,
                f"two columns are named {X.columns[X.columns.duplicated()].tolist()[:1]}",
            )
            validate_data(self, X, reset=reset, skip_check_array=True)
            return X
        if np.ma.isMaskedArray(X):
            X = np.ma.filled(X.astype(float), np.nan)
        array = check_array(X, accept_sparse=True, dtype=None, ensure_all_finite=False)
        validate_data(self, X, reset=reset, skip_check_array=True)
        array = array.toarray() if sparse.issparse(array) else array
        return pd.DataFrame(array, columns=getattr(self, "feature_names_in_", None), copy=False)

    def _regressions(self) -> tuple[sparse.csr_array, np.ndarray | slice]:
        """The matrix whose rows predict the nodes, and which of the nodes have one."""
        return self.couplings_, slice(None)

    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """The mean log-probability of a cell given the rest of its row; higher is better.

        Missing cells are not scored, and stand at their column's mean when they predict others.
        """
        check_is_fitted(self)
        cells = self._coding.apply(self._as_table(X, reset=False))
        weights, (matrix, nodes) = row_weights(sample_weight, len(cells)), self._regressions()
        losses = []
        for part in np.array_split(cells, 1 + cells.size // _CELLS_AT_ONCE):
            margins = part * (np.where(part, part, self._means) @ matrix.T + self.fields_)
            losses.append(
                (loss_derivatives("logistic", margins)[0] * (part != 0))[:, nodes].sum(axis=1)
            )
        counts = np.count_nonzero(cells[:, nodes], axis=1)
        return float(
            -np.average(np.concatenate(losses), weights=weights)
            / np.average(counts, weights=weights)
        )

    def to_model(self) -> IsingModel:
        check_is_fitted(self)
        return IsingModel(self.couplings_, self.fields_, self._coding.names)

    def to_networkx(self) -> "nx.Graph":
        return self.to_model().to_networkx()
