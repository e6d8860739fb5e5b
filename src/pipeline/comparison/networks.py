"""The public comparison, which takes `IsingSelector`'s options and gives its fits."""

import warnings
from collections.abc import Hashable
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pipeline.comparison.groups import GroupTests, compare_groups, fit_groups
from pipeline.errors import DataWarning, require
from pipeline.estimators.selector import IsingSelector
from pipeline.preprocessing.advice import quoted


@dataclass(frozen=True, eq=False)
class Comparison(GroupTests):
    """What `compare_networks` found. A difference is `group`'s value minus `reference`'s.

    Attributes
    ----------
    p_value : that no coupling differs between any of the groups.
    strength_p_value : that the sum of |J| does not differ.
    pairs, nodes, strengths : the differences in couplings, in fields and in that sum, with
        `difference_low`, `difference_high`, `p_value` and `p_adjusted`. The intervals of one table
        all hold together with 95% confidence.
    sizes : the rows of each group.
    fits : each group's own `IsingSelector`, fitted on first use, with any `n_bootstrap`.
    notes, cautions : as a selector's.
    """

    _template: IsingSelector = field(repr=False)  # unfitted, but knows the table's columns

    @cached_property
    def fits(self) -> dict[Hashable, IsingSelector]:
        """Each group's own network, by the group's name."""
        with self._template._working():
            networks = fit_groups(self, self._template._random(), self._template._replicates())
        return {name: copy(self._template)._keep(own) for name, own in networks.items()}


def compare_networks(
    X: Any, group: Hashable, *, sample_weight: Any = None, **options: Any
) -> Comparison:
    """Test whether the groups that the column `group` marks have the same network.

    A group whose variables are merely yes more often does not count as having another network.
    `options` are `IsingSelector`'s: codes, `cut`, `covariates`, `units`, `random_state` and so on.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from pipeline import GraphFamily
    >>> weak, strong = (GraphFamily(family="chain", coupling=k).build(5) for k in (0.2, 0.6))
    >>> table = pd.DataFrame(np.vstack([weak.sample(500, 0), strong.sample(500, 1)]))
    >>> table["site"] = np.repeat(["A", "B"], 500)
    >>> compare_networks(table, group="site").p_value < 0.01
    True
    """
    unknown = options.keys() - IsingSelector().get_params().keys()
    require(not unknown, f"compare_networks has no option {quoted(sorted(unknown))}")
    template = IsingSelector(**options)
    require(
        template.method == "adaptive", "the comparison has a test of its own, and takes no method"
    )
    checked, weighting = template._options()
    template._replicates()  # A wrong number is refused now, and not when `fits` is first used.
    table = template._as_table(X, reset=True)
    with template._working():
        tests = compare_groups(
            table,
            group,
            checked,
            template._random(),
            sample_weight=sample_weight,
            weighting=weighting,
        )
    for caution in tests.cautions:
        warnings.warn(caution, DataWarning, stacklevel=2)
    return Comparison(**vars(tests), _template=template)
