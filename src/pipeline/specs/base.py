"""What every estimator's specification declares."""

from __future__ import annotations

from abc import abstractmethod
from math import nan
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from pipeline.errors import InputError, require

if TYPE_CHECKING:
    import numpy as np
    from scipy import sparse

    from pipeline.solvers import Sample

LARGEST_NUMBER = 10**15  # in a config; up to here a float holds every whole number
_PRACTICE_SHAPE = (256, 6)  # rows and columns: enough to reach the kernels that real fits use


def as_number(value: Any) -> Any:
    require(not isinstance(value, bool), f"should be a number; got {value}")
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        raise InputError(
            f"should be a number such as 0.3, or a list such as [200, 400]; got {value!r}"
        ) from None


NonNegative = Annotated[float, BeforeValidator(as_number), Field(ge=0, le=LARGEST_NUMBER)]
Threshold = Annotated[
    NonNegative, Field(description="After the fit, coefficients smaller than this become 0.")
]


class Size(NamedTuple):
    """Of one fit."""

    n: int
    m: int
    rows: int  # that are stored: fewer than M where equal rows are counted
    nodes: int  # that are regressed
    degree: float


class Work(NamedTuple):
    """What one fit needs besides its packed rows, on a recent x86 core.

    The rates in each `work` are rough. They size a study's jobs, and no result depends on them.
    """

    seconds: float
    shared_bytes: float
    bytes_per_thread: float = 0


class Estimate(NamedTuple):
    couplings: sparse.csr_array  # (N, N); row i has node i's neighbours
    violation: float = nan  # of the optimality conditions, where there are any
    caveat: str = ""


class Spec(BaseModel):
    """A subclass gives `use` a default, has a field for each parameter, and `fit` and `work`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    most_columns: ClassVar[int] = 10**6
    fits_single_nodes: ClassVar[bool] = False

    use: str

    @abstractmethod
    def fit(self, sample: Sample, nodes: np.ndarray | None = None) -> Estimate:
        """The sample's weights count its rows. Only `fits_single_nodes` brings `nodes`."""

    @abstractmethod
    def work(self, size: Size) -> Work: ...

    @property
    def theories(self) -> tuple[str, ...]:
        """Those that predict it."""
        return ()

    @property
    def name(self) -> str:
        """What the tables call it in their column `loss`."""
        return self.use

    @property
    def needs_lam(self) -> bool:
        """Whether λ was left open, for a study to fill in or a plan to search for."""
        return False

    @property
    def fits_fields(self) -> bool:
        """What the tables and plans give as `fit_fields`."""
        return self.settings.get("fit_fields") is not False

    @property
    def settings(self) -> dict[str, Any]:
        """All that rebuilds it, as JSON."""
        return self.model_dump(mode="json")

    def with_lam(self, lam: float | None) -> Self:
        """With the λ that was left open. None leaves it as it is."""
        return self if lam is None else self.model_copy(update={"lam": lam})

    def penalty(self, n: int, m: float) -> float | None:
        """λ, if it is known before the fit."""
        return None

    def source(self) -> bytes:
        """Any code outside this package that decides its results."""
        return b""

    def prepare(self) -> None:
        """Load the code, so that the time of the first fit is like any other's."""
        import numpy as np

        from pipeline.solvers import Sample
        from pipeline.spins import Spins

        # A chain: each spin differs from the one before it in three rows of ten.
        steps = np.random.default_rng(0).random(_PRACTICE_SHAPE) < 0.3
        steps[::2, 0] ^= True
        chain = Spins.pack(np.logical_xor.accumulate(steps, axis=1))
        for counts in (None, np.full(chain.m, 2.0)):
            self.fit(Sample(chain, counts))


def thresholded(couplings: sparse.csr_array, threshold: float) -> sparse.csr_array:
    """Without the entries that are smaller than `threshold`."""
    if not threshold:
        return couplings
    kept = couplings.copy()
    kept.data[abs(kept.data) < threshold] = 0
    kept.eliminate_zeros()
    return kept
