"""This module wraps a user's own estimator class, which the config names as "module:Class"."""

from __future__ import annotations

import inspect
import sys
from copy import deepcopy
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import ConfigDict, model_validator
from scipy import sparse

from pipeline.errors import InputError, require
from pipeline.specs.spec import Estimate, Size, Spec, Work

if TYPE_CHECKING:
    from pipeline.solvers import Sample


class Custom(Spec):
    """The user's class takes its parameters as keywords.

    Its `fit(X)` receives an (M, N) int8 array of ±1, and must set `couplings_`.
    """

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="after")
    def _check_keywords(self) -> Self:
        try:
            inspect.signature(self._load()).bind(**self.keywords)
        except TypeError as error:
            raise InputError(f"{self.use} {str(error).replace('missing', 'is missing')}") from None
        return self

    @property
    def keywords(self) -> dict[str, Any]:
        return self.model_extra or {}

    def _load(self) -> type:
        module, _, name = self.use.partition(":")
        if (folder := str(Path.cwd())) not in sys.path:
            sys.path.insert(0, folder)
        try:
            found = getattr(import_module(module), name, None)
        except (Exception, SystemExit) as error:
            raise InputError(
                f"cannot import {module} from this folder or the environment "
                f"({type(error).__name__}: {error})"
            ) from None
        require(inspect.isclass(found), f"the module {module} has no class {name}")
        require(hasattr(found, "fit"), f"{self.use} has no method fit(X)")
        return found  # type: ignore[return-value]

    def source(self) -> bytes:
        """Return the source of the named module, and of those that define the class and bases."""
        names = [self.use.partition(":")[0], *(kind.__module__ for kind in self._load().__mro__)]
        files = [getattr(sys.modules.get(name), "__file__", None) for name in names]
        return b"".join(Path(file).read_bytes() for file in dict.fromkeys(files) if file)

    def prepare(self) -> None:
        self._load()

    def fit(self, sample: Sample, nodes: np.ndarray | None = None) -> Estimate:
        rows = sample.spins.unpack()
        if (
            sample.weights is not None
        ):  # Counted rows are sorted, which would bias a held-out split.
            order = np.repeat(np.arange(len(rows), dtype=np.int32), sample.weights.astype(np.int64))
            np.random.default_rng(0).shuffle(order)
            rows = rows[order]
        estimator = self._load()(**deepcopy(self.keywords))
        estimator.fit(rows)
        require(hasattr(estimator, "couplings_"), "fit(X) must set couplings_")
        shape = np.shape(estimator.couplings_)
        require(
            shape == (sample.n, sample.n),
            f"couplings_ must be {sample.n} × {sample.n}; got shape {shape}",
        )
        require(not np.iscomplexobj(estimator.couplings_), "couplings_ must be real")
        couplings = sparse.csr_array(estimator.couplings_, dtype=np.float64)
        couplings = sparse.triu(couplings, 1, "csr") + sparse.tril(couplings, -1, "csr")
        require(np.isfinite(couplings.data).all(), "couplings_ has NaN or infinite entries")
        return Estimate(couplings)

    def work(self, size: Size) -> Work:
        """Guess the cost as a hundred products XᵀX in double precision, with a few copies of X."""
        return Work(0.01 + 1e-8 * size.m * size.n**2, 24 * size.m * size.n + 100 * size.n**2)
