"""What the second process does ahead of time, so that nothing has to wait for it later."""

from importlib import import_module

_PRACTICE_SHAPE = (200, 16)  # rows and columns: enough to reach the kernels of any fit check


def load_for_communities() -> None:
    import_module("networkx")
    import_module("pipeline.estimators.communities")


def rehearse_drawing() -> None:
    """Draw one edge, which loads matplotlib, its writers and the font."""
    import numpy as np

    from pipeline.plots.scenes import Edges, NetworkScene
    from pipeline.reports.figures import render_network

    edge = Edges(np.array([[0, 1]]), np.ones(1), np.zeros(1, bool))
    scene = NetworkScene(
        panels={"": edge},
        places=np.eye(2),
        numbers=np.array([1, 2]),
        names=["a", "b"],
        descriptions=[None, None],
        groups=None,
        members=np.full(2, -1),
        dashed="",
        remarks=[],
    )
    render_network(scene)


def rehearse_fit_check() -> None:
    """Put the sampler's kernels in the cache, while the first process compiles the selector's."""
    import numpy as np

    from pipeline.generative.likelihood import fit_likelihood
    from pipeline.models.families import GraphFamily
    from pipeline.selection.cells import Cells
    from pipeline.selection.network import Network
    from pipeline.spins import Spins

    spins = Spins.pack(np.random.default_rng(0).random(_PRACTICE_SHAPE) < 0.5)
    chain = GraphFamily(family="chain", coupling=0.1).build(spins.n)
    fit_likelihood(Cells(spins), Network.from_matrix(chain.couplings, chain.fields))
