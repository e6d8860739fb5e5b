"""What both estimators share: scikit-learn's conventions for tables."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from pipeline.io.table import Table, as_table
from pipeline.models import IsingModel
from pipeline.preprocessing.coding import Coding

if TYPE_CHECKING:
    import networkx as nx


class NetworkEstimator(BaseEstimator):
    """A subclass's `fit` sets `couplings_`, `fields_` and `_coding`."""

    couplings_: sparse.csr_array
    fields_: np.ndarray
    n_features_in_: int
    _coding: Coding

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _as_table(self, X: Any, *, reset: bool) -> Table:
        """Also records the number and names of the columns, or checks them against the record."""
        table = as_table(X)
        if reset and not isinstance(table.data, pd.DataFrame):
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = len(table.names)
            return table
        outline = table.data
        if isinstance(outline, pd.DataFrame):
            # scikit-learn refuses repeated or mixed names, which unused columns may have.
            are_plain = outline.columns.is_unique and outline.columns.inferred_type == "string"
            outline = outline if are_plain else np.empty((1, len(table.names)))
        validate_data(self, outline, reset=reset, skip_check_array=True)
        if reset or isinstance(table.data, pd.DataFrame):
            return table
        return replace(table, names=getattr(self, "feature_names_in_", table.names))

    def to_networkx(self) -> "nx.Graph":
        """Nodes carry `field`. Edges carry `coupling`, and its size as `weight`."""
        check_is_fitted(self)
        return IsingModel(self.couplings_, self.fields_, self._coding.names).to_networkx()
