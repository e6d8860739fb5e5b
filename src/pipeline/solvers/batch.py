"""The kernels that solve a run of nodes, each along its path of penalties."""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline, kernel
from pipeline.solvers.coefficients import Coefficients, load_solution, save_solution
from pipeline.solvers.sample import Packed, fill_deviations, node_rows
from pipeline.solvers.working_set import OUT_OF_ROOM, solve_node
from pipeline.solvers.workspace import Counted, Workspace


class Settings(NamedTuple):
    loss: int
    fit_fields: bool
    standardize: bool
    tol: float


class Batch(NamedTuple):
    nodes: np.ndarray  # (nodes,)
    lams: np.ndarray  # (nodes, steps)
    guess: Coefficients  # of each node's first solution
    eligible: np.ndarray  # 0 to N − 1
    violations: np.ndarray  # (nodes, steps), filled in
    losses: np.ndarray  # (nodes, steps), filled in


@inline
def _solve_nodes(
    data: Packed,
    settings: Settings,
    batch: Batch,
    first: int,
    last: int,
    work: Workspace,
    out: Coefficients,
    counted: Counted | None,
) -> tuple[int, bool]:
    """Solve positions first..last into `out`, until that or the workspace is too small.

    Returns the first position that was not solved, and whether the workspace was the cause.
    """
    steps = batch.lams.shape[1]
    capacity = len(work.columns)
    beta = work.problem.beta
    for position in range(first, last):
        solution = (position - first) * steps
        if out.starts[solution] + steps * capacity > len(out.values):
            return position, False
        if batch.guess.starts[position + 1] - batch.guess.starts[position] >= capacity:
            return position, True
        rows = node_rows(data, batch.nodes[position], settings.loss, work.weights)
        if settings.standardize and (position == first or len(data.left_out)):
            fill_deviations(rows, batch.eligible, work.suspects.scales)
            for column in batch.eligible:
                work.suspects.rough_scales[column] = work.suspects.scales[column]
        size = load_solution(batch.guess, position, data.n, settings.fit_fields, work.columns, beta)
        for step in range(steps):
            lam = batch.lams[position, step]
            size, violation, loss = solve_node(
                rows, counted, batch.eligible, work, size, lam, settings.tol
            )
            if size == OUT_OF_ROOM:
                return position, True
            batch.violations[position, step] = violation
            batch.losses[position, step] = loss
            save_solution(work.columns[:size], beta, data.n, out, solution + step)
    return last, False


# Two kernels, so that each is compiled only when it is needed, and without the other's branches.
@kernel
def solve_counted(
    data: Packed,
    settings: Settings,
    batch: Batch,
    first: int,
    last: int,
    work: Workspace,
    out: Coefficients,
    counted: Counted,
) -> tuple[int, bool]:
    return _solve_nodes(data, settings, batch, first, last, work, out, counted)


@kernel
def solve_weighted(
    data: Packed,
    settings: Settings,
    batch: Batch,
    first: int,
    last: int,
    work: Workspace,
    out: Coefficients,
) -> tuple[int, bool]:
    return _solve_nodes(data, settings, batch, first, last, work, out, None)
