"""The folder of a fit, which is written in two steps.

Fitting a model that reproduces the data can take much longer than selecting the network, and it
can fail. So `write_network` writes a whole folder without it, and `add_model` then completes it.
"""

from pathlib import Path
from typing import NamedTuple

from pipeline.estimators.result import NetworkResult
from pipeline.io.folders import writing
from pipeline.reports.contents import FIT_RESULTS
from pipeline.reports.fit_page import write_model_figures, write_network_figures, write_page
from pipeline.reports.fit_report import FitReport
from pipeline.reports.fit_tables import write_model_tables, write_network_tables, write_record
from pipeline.reports.source import Source


class WrittenNetwork(NamedTuple):
    """What the first step hands to the second."""

    report: FitReport
    # These are written again, since another run could replace the folder between the steps.
    files: dict[str, bytes]


def write_network(source: Source, result: NetworkResult, folder: Path) -> WrittenNetwork:
    """Write all results but the model and the fit check. The report says that those are missing."""
    fit = FitReport.of(source, result)
    with writing(folder, FIT_RESULTS) as draft:
        write_network_tables(fit, draft)
        write_network_figures(fit, draft)
        files = {path.name: path.read_bytes() for path in draft.iterdir()}
        write_record(fit, draft)
        write_page(fit, draft)
    return WrittenNetwork(fit, files)


def add_model(results: WrittenNetwork, folder: Path) -> list[str]:
    """Add the model and the fit check, or why there are none. Return the cautions on them."""
    fit = results.report.with_model()
    with writing(folder, FIT_RESULTS) as draft:
        for name, content in results.files.items():
            (draft / name).write_bytes(content)
        write_model_tables(fit, draft)
        write_model_figures(fit, draft)
        write_record(fit, draft)
        write_page(fit, draft)
    return list(fit.model_cautions)
