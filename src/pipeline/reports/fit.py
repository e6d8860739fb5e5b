"""The folder of a fit."""

from concurrent.futures import Executor
from pathlib import Path

from pipeline.data.folders import writing
from pipeline.data.storage import write_table
from pipeline.estimators.communities import find_communities
from pipeline.estimators.fitted import FittedNetwork
from pipeline.plots.composing import compose, layout_table
from pipeline.reports.analysis import Analysis, analyse
from pipeline.reports.contents import FIT_RESULTS
from pipeline.reports.figures import render_network, write_figure
from pipeline.reports.fit_page import write_page
from pipeline.reports.fit_tables import write_tables
from pipeline.reports.source import Source


def write_fit(source: Source, network: FittedNetwork, folder: Path, helper: Executor) -> Analysis:
    """Analyse the network and write the folder. The `helper` draws the network meanwhile."""
    options = source.options
    communities = helper.submit(find_communities, network.couplings)
    # Early, so that a mistake in the groups, labels or layout shows before the long steps.
    scene = compose(network, options.node_groups, options.layout, options.labels)
    figure = helper.submit(render_network, scene)
    analysis = analyse(source, network, communities)
    with writing(folder, FIT_RESULTS) as draft:
        write_tables(analysis, draft)
        write_table(layout_table(scene, network.names), draft / "layout.csv", source.settings)
        write_page(analysis, lambda: write_figure(figure.result(), "network", draft), draft)
    return analysis
