"""What a study makes of one of its data sets, in two jobs.

Snakemake takes back the outputs of a job that fails or is interrupted. The model therefore has a
job of its own, which cannot cost the network's results.
"""

import pickle
from pathlib import Path

from pipeline.data.folders import writing
from pipeline.data.options import FitOptions
from pipeline.reports.comparison import write_comparison
from pipeline.reports.contents import COMPARE_RESULTS, require_fit_folder
from pipeline.reports.fit import add_model, write_network
from pipeline.reports.source import Source


def write_dataset(options: FitOptions, folder: Path, handover: Path) -> tuple[list[str], list[str]]:
    """Write the network and any comparison of groups, and return the notes and the cautions.

    The file `handover` receives what `complete_dataset` needs.
    """
    require_fit_folder(folder, options)
    source = Source(options)
    network = source.fit()
    comparison = None if options.group is None else source.compare()
    handover.write_bytes(pickle.dumps(write_network(source, network, folder)))
    notes = network.notes
    cautions = network.cautions
    groups = folder / "groups"
    if comparison is not None:
        write_comparison(source, comparison, groups)
        notes = [*notes, *comparison.notes]
        cautions = [*cautions, *comparison.cautions]
    elif (groups / "compare.json").exists():  # An earlier config's would pass for this one's.
        with writing(groups, COMPARE_RESULTS):
            pass
    return list(dict.fromkeys(notes)), list(dict.fromkeys(cautions))


def complete_dataset(handover: Path, folder: Path) -> list[str]:
    """Add the model and the fit check, and return the cautions that they give."""
    results = pickle.loads(handover.read_bytes())
    network = results.analysis.network
    earlier = list(network.cautions)
    add_model(results, folder)
    return [caution for caution in network.cautions if caution not in earlier]
