"""How often the default method's 95% intervals cover, when the rows are no simple random sample.

Every design leaves each row with the distribution of one known model, once it is weighted. So the
truth is that model's couplings. Rows are drawn by enumeration, without the project's samplers.
"""

from itertools import product

import numpy as np
import pandas as pd

from pipeline import IsingSelector

N = 10
RUNS = 60
ROWS = 3000  # before any are left out by informative sampling
STATES = np.array(list(product((-1, 1), repeat=N)))
NAMES = [f"q{j}" for j in range(N)]


def model(random):
    """The couplings of a ring with second neighbours, and the chance of each of its states.

    Nearly half of the pairs have an edge, since the interval of a pair without one hardly ever
    misses. The sizes are 0.1 to 0.4, with random signs.
    """
    upper = np.zeros((N, N))
    for step in 1, 2:
        couplings = random.uniform(0.1, 0.4, N) * random.choice([-1, 1], N)
        upper[np.arange(N), (np.arange(N) + step) % N] = couplings
    energies = ((STATES @ upper) * STATES).sum(axis=1) + STATES @ random.uniform(-0.4, 0, N)
    return upper + upper.T, np.exp(energies) / np.exp(energies).sum()


def draw(chances, count, random):
    return random.choice(len(STATES), count, p=chances)


def redrawn(states, chances, share, random):
    """Draw this share of each row's cells anew, given the rest, which keeps the distribution."""
    for bit in 1 << random.permutation(N):
        flipped = states ^ bit
        flips = share * chances[flipped] / (chances[flipped] + chances[states])
        states = np.where(random.random(len(states)) < flips, flipped, states)
    return states


def independent(chances, random):
    return draw(chances, ROWS, random), {}


def few_independent(chances, random):
    """About as many as the effective sample size of the least informative design."""
    return draw(chances, ROWS // 10, random), {}


def people(chances, random, visits=6):
    """Each person has a typical row, from which each visit departs."""
    typical = draw(chances, ROWS // visits, random).repeat(visits)
    return redrawn(typical, chances, 0.4, random), {"person": np.arange(ROWS) // visits}


def survey(chances, random, strata=15, per_stratum=2):
    """Clusters in strata. A cluster's rows depart from a few typical rows of its own.

    The strata divide the population by the sum of three variables, so they differ in prevalence.
    """
    order = np.argsort(STATES[:, :3].sum(axis=1) + random.random(len(STATES)) / 2)
    cumulative = np.cumsum(chances[order])
    stratum, cluster = np.divmod(np.arange(ROWS) * strata * per_stratum // ROWS, per_stratum)
    places = (stratum[::10] + random.random(ROWS // 10)) / strata * cumulative[-1]
    typical = order[np.searchsorted(cumulative, places)].repeat(10)
    rows = random.permutation(ROWS)
    states = redrawn(typical, chances, 0.4, random)
    return states[rows], {"stratum": stratum[rows], "psu": cluster[rows]}


def series(chances, random, chains=1, share=0.2):
    """Glauber dynamics, in which each cell is drawn anew with a small chance at each step."""
    steps = [draw(chances, chains, random)]
    for _ in range(ROWS // chains - 1):
        steps.append(redrawn(steps[-1], chances, share, random))
    return np.transpose(steps).ravel(), {"person": np.arange(ROWS) * chains // ROWS}


def one_series(chances, random):
    return series(chances, random)[0], {}


def diaries(chances, random):
    return series(chances, random, chains=10)


def lasting_rows(chances, random):
    """A whole row stays as it is four times in five."""
    return draw(chances, ROWS, random)[np.cumsum(random.random(ROWS) < 0.2) % ROWS], {}


def table(make, is_weighted, chances, random):
    """With weights, rows with two or more yeses among the first four are kept one time in five."""
    states, design = make(chances, random)
    frame = pd.DataFrame(STATES[states], columns=NAMES).assign(**design)
    options = {"units": next(iter({"person", "psu"} & set(design)), False)}
    if "stratum" in design:
        options["strata"] = "stratum"
    if is_weighted:
        kept = np.where(STATES[states, :4].sum(axis=1) >= 0, 0.2, 1)
        frame = frame.assign(weight=1 / kept)[random.random(len(kept)) < kept]
        options["weights"] = "weight"
    return frame, options


def coverage(make, is_weighted, runs, random):
    """One row for each pair of each run."""
    results = []
    for _ in range(runs):
        couplings, chances = model(random)
        frame, options = table(make, is_weighted, chances, random)
        fit = IsingSelector(**options).fit(frame)
        truth = couplings[np.triu_indices(N, 1)]
        covers = (fit.pairs_["coupling_low"] <= truth) & (truth <= fit.pairs_["coupling_high"])
        found = {"covers": covers, "is_edge": truth != 0, "verdict": fit.pairs_["verdict"]}
        results.append(pd.DataFrame(found).assign(rows=len(frame), effective=fit.effective_rows_))
    return pd.concat(results)


DESIGNS = {
    "independent rows": independent,
    "few independent rows": few_independent,
    "30 clusters in 15 strata": survey,
    "500 people, 6 rows each": people,
    "one series": one_series,
    "a series of rows that last": lasting_rows,
    "10 people's series": diaries,
}


def run(paths):
    for (name, make), is_weighted in product(DESIGNS.items(), (False, True)):
        pairs = coverage(make, is_weighted, RUNS, np.random.default_rng(18))
        edges, others = pairs[pairs["is_edge"]], pairs[~pairs["is_edge"]]
        yield {
            "design": name,
            "informative weights": "yes" if is_weighted else "no",
            "rows": f"{pairs['rows'].mean():,.0f}",
            "effective": f"{pairs['effective'].mean():,.0f}",
            "intervals cover": f"{pairs['covers'].mean():.1%}",
            "those of edges": f"{edges['covers'].mean():.1%}",
            "edges present": f"{(edges['verdict'] == 'present').mean():.0%}",
            "others present": f"{(others['verdict'] == 'present').mean():.2%}",
        }
