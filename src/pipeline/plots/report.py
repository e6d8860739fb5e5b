"""Everything that a fit leaves in its folder, with one self-contained page about it."""

from pathlib import Path

import jinja2

from pipeline import __version__
from pipeline.data.storage import replacing
from pipeline.errors import ConvergenceError
from pipeline.estimators.files import FittedFile, write_network
from pipeline.plots import network as pictures
from pipeline.plots.style import as_svg, save

_MOST_LISTED = 1000  # rows of a table on the page


def write_results(fit: FittedFile, folder: Path) -> None:
    selector, options = fit.selector, fit.options
    write_network(fit, folder)
    model, edges = selector.to_model(), selector.edges_
    network = pictures.draw_network(model)
    save(network, folder / "network.png")
    figures = {"network": network, "matrix": pictures.draw_matrix(model)}
    if options.bootstrap and len(edges):
        figures["stability"] = pictures.draw_stability(edges)
    check, check_failure = None, None
    try:
        check = selector.check_fit(fit.table, fit.weights)
        figures["check"] = pictures.draw_fit_check(check)
    except ConvergenceError as failure:
        check_failure = str(failure)

    template = Path(__file__).with_suffix(".html").read_text("utf-8")
    page = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        title=options.path.name if options.path else options.builtin,
        options=options,
        selector=selector,
        figures={name: as_svg(figure) for name, figure in figures.items()},
        edges=edges.sort_values("coupling", key=abs, ascending=False).head(_MOST_LISTED),
        nodes=selector.nodes_.head(_MOST_LISTED),
        most_intervals=pictures.MOST_INTERVALS,
        check=check,
        check_failure=check_failure,
        version=__version__,
    )
    with replacing(folder / "report.html") as draft:
        draft.write_text(page, "utf-8")
