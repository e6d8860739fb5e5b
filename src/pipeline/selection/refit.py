"""Couplings and fields for a given graph, by maximum pseudo-likelihood with a Gaussian prior.

Both ends of an edge share one coupling, which pins it down better than the mean of two separate
regressions does when columns are nearly collinear.
"""

import numpy as np

from pipeline.errors import ConvergenceError
from pipeline.jit import inline, kernel
from pipeline.selection.likelihood import Expansion, expand
from pipeline.selection.network import Network
from pipeline.solvers import Sample

_MOST_STEPS = 200
_LONGEST_MOVE = 2.0


def refit(
    sample: Sample,
    network: Network,
    ridge: float | np.ndarray,
    centre: float | np.ndarray,
    tol: float,
) -> Network:
    """Newton's method, until a step moves nothing by `tol`. `ridge` is 1 / the prior's variance."""
    rows, edges = network.as_rows()
    sizes, count = sample.node_sizes, len(network.first)
    current = previous = np.concatenate((network.couplings, network.fields))
    ridges = np.full(count, 2.0 * ridge)  # both ends count an edge's rows, so both count its prior
    best, scratch = np.inf, np.empty((4, count))
    for _ in range(_MOST_STEPS):
        couplings, fields = current[:count], current[count:]
        local = expand(sample, rows._replace(values=couplings[edges], fields=fields), hessians=True)
        value = (sizes * local.losses).sum() + (ridge * (couplings - centre) ** 2).sum()
        if value > best * (1 + 1e-12):
            current = (current + previous) / 2
            continue
        step = np.empty_like(current)
        _newton_step(local, rows.starts, edges, sizes, couplings - centre, ridges, scratch, step)
        longest = np.abs(step).max()
        best, previous, current = value, current, current + step / max(1, longest / _LONGEST_MOVE)
        if longest < tol:
            return network._replace(couplings=current[:count], fields=current[count:])
    raise ConvergenceError("the refit of the selected network did not converge")


@inline
def eliminate_field(local: Expansion, starts: np.ndarray, node: int, scale: float) -> None:
    """Rewrite a node's expansion, times `scale`, for a field that follows its couplings.

    The first row and the first gradient then hold how far the field falls per unit of each.
    """
    size = starts[node + 1] - starts[node] + 1
    hessian, gradient = (
        local.hessians[local.corners[node] :],
        local.gradients[starts[node] + node :],
    )
    inverse = 1.0 / (hessian[0] + 1e-14)
    gradient[0] *= inverse
    for a in range(1, size):
        hessian[a] *= inverse
    for a in range(1, size):
        mixed = hessian[a * size]
        gradient[a] = scale * (gradient[a] - mixed * gradient[0])
        for b in range(1, size):
            hessian[a * size + b] = scale * (hessian[a * size + b] - mixed * hessian[b])


@kernel
def _newton_step(
    local: Expansion,
    starts: np.ndarray,
    edges: np.ndarray,
    sizes: np.ndarray,
    offsets: np.ndarray,
    ridges: np.ndarray,
    scratch: np.ndarray,
    step: np.ndarray,
) -> None:
    """The couplings' step, by preconditioned conjugate gradients, and then the fields'."""
    residual, diagonal, direction, product = scratch[0], scratch[1], scratch[2], scratch[3]
    count = len(offsets)
    for e in range(count):
        step[e], direction[e], residual[e], diagonal[e] = (
            0.0,
            0.0,
            -ridges[e] * offsets[e],
            ridges[e],
        )
    for node in range(len(sizes)):
        eliminate_field(local, starts, node, sizes[node])
        size = starts[node + 1] - starts[node] + 1
        for a in range(1, size):
            e = edges[starts[node] + a - 1]
            residual[e] -= local.gradients[starts[node] + node + a]
            diagonal[e] += local.hessians[local.corners[node] + a * size + a]
    first = last = np.inf
    for iteration in range(1000):
        norm = 0.0
        for e in range(count):
            norm += residual[e] * residual[e] / diagonal[e]
        first = norm if iteration == 0 else first
        if norm <= 1e-6 * first:
            break
        for e in range(count):
            direction[e] = residual[e] / diagonal[e] + norm / last * direction[e]
            product[e] = ridges[e] * direction[e]
        _add_hessian_times(local, starts, edges, direction, product)
        curvature, last = 0.0, norm
        for e in range(count):
            curvature += direction[e] * product[e]
        for e in range(count):
            step[e] += norm / curvature * direction[e]
            residual[e] -= norm / curvature * product[e]
    for node in range(len(sizes)):
        fall = local.gradients[starts[node] + node]
        for a in range(starts[node + 1] - starts[node]):
            fall += local.hessians[local.corners[node] + 1 + a] * step[edges[starts[node] + a]]
        step[count + node] = -fall


@inline
def _add_hessian_times(
    local: Expansion, starts: np.ndarray, edges: np.ndarray, vector: np.ndarray, out: np.ndarray
) -> None:
    for node in range(len(starts) - 1):
        own = edges[starts[node] : starts[node + 1]]
        for a in range(len(own)):
            row = local.hessians[local.corners[node] + (a + 1) * (len(own) + 1) + 1 :]
            value = 0.0
            for b in range(len(own)):
                value += row[b] * vector[np.uint64(own[b])]
            out[own[a]] += value
