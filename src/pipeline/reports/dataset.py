"""All that a study makes of one of its data sets."""

from pathlib import Path

from pipeline.data.folders import writing
from pipeline.data.options import FitOptions
from pipeline.reports.comparison import write_comparison
from pipeline.reports.contents import COMPARE_RESULTS
from pipeline.reports.fit import write_fit
from pipeline.reports.helper import SameProcess
from pipeline.reports.source import Source


def write_dataset(options: FitOptions, folder: Path) -> tuple[list[str], list[str]]:
    """Returns the notes and the cautions."""
    source = Source(options)
    network = source.fit()
    comparison = None if options.group is None else source.compare()
    write_fit(source, network, folder, SameProcess())
    notes = network.notes
    cautions = network.cautions
    groups = folder / "groups"
    if comparison is not None:
        write_comparison(source, comparison, groups, SameProcess())
        notes = [*notes, *comparison.notes]
        cautions = [*cautions, *comparison.cautions]
    elif (groups / "compare.json").exists():  # an earlier config's would pass for this one's
        with writing(groups, COMPARE_RESULTS):
            pass
    return list(dict.fromkeys(notes)), list(dict.fromkeys(cautions))
