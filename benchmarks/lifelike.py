"""The default method against `ebic`, on models that were fitted to real tables.

Each table is fitted with `ebic` (sparse) and with `cv` (dense). A fit is taken as the truth twice:
as it stands, and as the likelihood's fit on its graph. A case is one such model at one M.
"""

from itertools import product

import numpy as np
import pandas as pd

from benchmarks.common import real_tables
from pipeline import IsingModel, IsingSelector

ROWS = (300, 1000, 3000)
SEEDS = range(100, 104)
GUIDED_THE_DESIGN = ("adhd", "ability", "spikes50", "digits")
MEASURES = ("strength", "expected_influence", "bridge_strength", "bridge_expected_influence")
PROBABILITIES = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)


def measure(model, m, seed):
    """One row for each pair, and the share of nodes whose intervals cover."""
    X = model.sample(m, seed)
    fit = IsingSelector().fit(X)
    truth = model.couplings.toarray()
    pairs = fit.pairs_
    ends = pairs["source"], pairs["target"]
    pairs["truth"] = truth[ends]
    pairs["ebic"] = IsingSelector("ebic").fit(X).couplings_.toarray()[ends]
    halves = np.arange(model.n) < model.n / 2
    bridges = truth * (halves[:, None] != halves)
    nodes = fit.centrality(list(halves)).assign(
        strength=abs(truth).sum(axis=1),
        expected_influence=truth.sum(axis=1),
        bridge_strength=abs(bridges).sum(axis=1),
        bridge_expected_influence=bridges.sum(axis=1),
    )
    strengths = nodes["strength"].to_numpy()
    is_sure = fit.compare_nodes().to_numpy() > 0.95
    pairs.loc[0, ["sure", "rightly sure"]] = [
        is_sure.sum(),
        (strengths[:, None] > strengths)[is_sure].sum(),
    ]
    nodes = nodes.dropna(subset="strength_low")
    for name in MEASURES:
        pairs[name] = nodes[name].between(nodes[f"{name}_low"], nodes[f"{name}_high"]).mean()
    return pairs


def summarise(pairs):
    errors = {}
    for method in "coupling", "ebic":
        errors[method, "squared"] = (pairs[method] - pairs["truth"]) ** 2
        errors[method, "wrong"] = (pairs[method] != 0) != (pairs["truth"] != 0)
    by_case = pd.DataFrame(errors).groupby(pairs["case"].to_numpy()).sum()
    ratios = by_case["coupling"] / by_case["ebic"]
    means = np.exp(np.log(ratios).mean())
    covers = pairs["truth"].between(pairs["coupling_low"], pairs["coupling_high"])
    present, absent = (pairs["truth"][pairs["verdict"] == word] for word in ("present", "absent"))
    return {
        "cases": len(ratios),
        "squared error": f"{means['squared']:.2f}",
        "its worst case": f"{ratios['squared'].max():.2f}",
        "wrong edges": f"{means['wrong']:.2f}",
        "present is right": f"{(present != 0).mean():.1%}",
        "absent is right": f"{(absent.abs() < 0.05).mean():.1%}",
        "intervals cover": f"{covers.mean():.1%}",
        "those of edges": f"{covers[pairs['coupling'] != 0].mean():.1%}",
        "of strength": f"{pairs['strength'].mean():.0%}",
        "of influence": f"{pairs['expected_influence'].mean():.0%}",
        "of bridges": f"{pairs[list(MEASURES[2:])].mean().min():.0%}",
        "“stronger” at 95% is right": f"{pairs['rightly sure'].sum() / pairs['sure'].sum():.1%}",
    }


def run(paths):
    parts = []
    for (table, X), method in product(real_tables(paths), ("ebic", "cv")):
        fit = IsingSelector(method).fit(X)
        models = {
            "as fitted": IsingModel(fit.couplings_, fit.fields_),
            "likelihood": fit.to_model(),
        }
        for (truth, model), m, seed in product(models.items(), ROWS, SEEDS):
            case = f"{table} {method} {m}"
            parts.append(measure(model, m, seed).assign(table=table, kind=truth, case=case))
    for truth, pairs in pd.concat(parts, ignore_index=True).groupby("kind"):
        guided = pairs["table"].isin(GUIDED_THE_DESIGN)
        sets = dict(list(pairs.groupby("table")))
        sets |= {"guided the design": pairs[guided], "the others": pairs[~guided]}
        sets["all but digits"] = pairs[pairs["table"] != "digits"]
        for name, chosen in sets.items():
            if len(chosen):
                yield {"truth": truth, "tables": name} | summarise(chosen)
        bins = pairs.groupby(pd.cut(pairs["probability"], PROBABILITIES), observed=True)
        shares = [
            f"{own['probability'].mean():.2f}: {(own['truth'] != 0).mean():.2f}" for _, own in bins
        ]
        yield {"truth": truth, "tables": "probability: share of true edges", "": "; ".join(shares)}
