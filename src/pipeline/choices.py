"""The named options, in a module that is instant to import."""

from typing import TYPE_CHECKING, Literal, get_args

from pipeline.losses import DEFINITIONS

LOSSES = tuple(DEFINITIONS)
if TYPE_CHECKING:
    Loss = str
else:
    Loss = Literal[LOSSES]

Rule = Literal["and", "or"]
Missing = Literal["impute", "drop"]
Sampling = Literal["auto", "exact", "heat_bath", "gibbs", "cluster", "tempering"]
Signs = Literal["positive", "random", "negative"]
Distribution = Literal["constant", "uniform", "gaussian"]
Family = Literal[
    "regular", "erdos_renyi", "small_world", "scale_free", "tree", "chain", "star",
    "grid", "open_grid", "cubic", "open_cubic", "complete", "file",
]  # fmt: skip

LARGEST_ENUMERATED_UNASKED = 20  # spins, up to which the sampling method "auto" is "exact"

RULES: tuple[Rule, ...] = get_args(Rule)
MISSING: tuple[Missing, ...] = get_args(Missing)
SAMPLINGS: tuple[Sampling, ...] = get_args(Sampling)
SIGNS: tuple[Signs, ...] = get_args(Signs)
DISTRIBUTIONS: tuple[Distribution, ...] = get_args(Distribution)
FAMILIES: tuple[Family, ...] = get_args(Family)
