from dataclasses import replace

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, sparse, special, stats

from pipeline import ConvergenceError, GraphFamily, IsingModel
from pipeline.choices import SAMPLINGS
from pipeline.jit import limit_threads
from pipeline.jit.lanes import store
from pipeline.sampling import Sampler, redraw_cells
from pipeline.sampling.bath import prepare_bath
from pipeline.sampling.chains import COST_PER_VISIT
from pipeline.sampling.heat_bath import couple_from_past
from pipeline.sampling.streams import block_keys, draw, open_stream
from pipeline.sampling.umbrella import Umbrella
from pipeline.spins import Spins
from references import RR, enumerate_states

METHODS = ["exact", "heat_bath", "gibbs", "groups", "cluster", "tempering"]
FRUSTRATED = {
    "equal strengths": GraphFamily(family="regular", coupling=1.0, signs="random", field_sd=0.5),
    "real-valued": GraphFamily(
        family="regular", degree=4, coupling=0.9, distribution="gaussian", field_sd=0.5
    ),
    "summed": GraphFamily(
        family="regular", degree=9, coupling=0.2, distribution="gaussian", field_sd=0.5
    ),
    "high degree": GraphFamily(
        family="regular", degree=11, coupling=0.12, signs="random", field=0.1
    ),
}


def chance_of_such_a_misfit(rows, probabilities):
    """The χ² test over whole states, with the rare ones pooled."""
    states = (rows < 0) @ (1 << np.arange(rows.shape[1]))[::-1]
    counts, expected = np.bincount(states, minlength=len(probabilities)), probabilities * len(rows)
    cells = np.where(expected > 20, np.arange(len(counts)), np.argmin(expected))
    used = np.unique(cells)
    return stats.chisquare(
        np.bincount(cells, counts)[used], np.bincount(cells, expected)[used]
    ).pvalue


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("family", FRUSTRATED)
def test_each_method_matches_enumeration(family, method):
    model = FRUSTRATED[family].build(12, 1)
    rows = model.sample(40_000, seed=0, method=method)
    assert model.sampler(method).evidence.method == method
    assert chance_of_such_a_misfit(rows, enumerate_states(model)[1]) > 1e-4


def test_tempering_crosses_barriers_that_stop_the_heat_bath():
    model = GraphFamily(
        family="regular", degree=5, coupling=2.5, signs="random", field_sd=0.3
    ).build(16, 0)
    for method in ("heat_bath", "gibbs"):
        with pytest.raises(ConvergenceError, match=method):
            model.sample(10, method=method)
    rows = model.sample(20_000, seed=0, method="tempering")
    assert chance_of_such_a_misfit(rows, enumerate_states(model)[1]) > 1e-4


def cliques(sizes, coupling, fields):
    """Disjoint complete graphs, with one field for the spins of each."""
    couplings = linalg.block_diag(*(coupling * (1 - np.eye(size)) for size in sizes))
    return IsingModel(couplings, np.repeat(fields, sizes))


def curie_weiss_log_probabilities(n, coupling, field):
    """Of each number of spins that are −1, in a complete graph."""
    counts = np.arange(n + 1)
    sums = n - 2 * counts
    return special.log_softmax(
        np.log(special.comb(n, counts)) + coupling * sums**2 / 2 + field * sums
    )


def test_near_copies_turn_together():
    model = cliques([10, 10, 10], 0.6, [-0.1, 0, 0.05])
    assert model.sampler().evidence.method == "groups"
    means = model.sample(20_000, seed=0).reshape(-1, 3, 10).mean(axis=(0, 2))
    assert means == pytest.approx(np.tanh([-1, 0, 0.5]), abs=0.025)


def test_a_rare_mode_behind_a_high_barrier_gets_its_weight():
    """The hub of a star is +1 in one row of a hundred."""
    model = GraphFamily(family="star", field=-0.26).build(200)
    model.fields[0] = 17
    assert model.sampler().evidence.method == "stratified"
    rows = model.sample(100_000, seed=0)
    exact = special.expit(2 * 17 + 199 * np.log(np.cosh(0.14) / np.cosh(0.66)))
    assert (rows[:, 0] > 0).mean() == pytest.approx(exact, rel=0.1)
    with limit_threads(1):
        assert np.array_equal(model.sample(3000, seed=0), rows[:3000])


def test_strata_are_refused_where_a_mode_hides_others():
    """The ordered starts find two of the eight modes, and no group of spins is bound tightly."""
    star = GraphFamily(family="star", coupling=0.5).build(60).couplings
    model = IsingModel(sparse.block_diag([star] * 3))
    with pytest.raises(ConvergenceError, match=r"stratified: .* autocorrelated"):
        Sampler(model.couplings, model.fields, "stratified", most_work=3e6)


def test_a_limit_on_work_does_not_change_the_method():
    model = cliques([10, 10, 10], 0.6, [-0.1, 0, 0.05])
    free = model.sampler()
    limited = Sampler(model.couplings, model.fields, most_work=free.pilot_work)
    assert limited.evidence == free.evidence
    with pytest.raises(ConvergenceError, match="no sampler converged"):
        Sampler(model.couplings, model.fields, most_work=free.pilot_work - 1)


def test_umbrella_sampling_finds_the_probability_of_every_count():
    """In the first model, a barrier parts two modes."""
    model = cliques([60], 0.035, [0.035])
    umbrella = Umbrella(60, np.random.default_rng(0))
    for sweeps in 8, 8, 64:
        umbrella.advance(model.couplings, model.fields, sweeps)
    exact = curie_weiss_log_probabilities(60, 0.035, 0.035)
    assert umbrella.log_probabilities == pytest.approx(exact, abs=0.15)

    model = FRUSTRATED["real-valued"].build(12, 1)
    umbrella = Umbrella(12, np.random.default_rng(0))
    for sweeps in 32, 32, 256:
        umbrella.advance(model.couplings, model.fields, sweeps)
    states, probabilities = enumerate_states(model)
    exact = np.log(np.bincount((states < 0).sum(axis=1), probabilities))
    assert umbrella.log_probabilities == pytest.approx(exact, abs=0.3)


def kaufman_log_partition(side, k):
    """Of the periodic square lattice (Kaufman 1949)."""
    gammas = np.arccosh(
        np.cosh(2 * k) / np.tanh(2 * k) - np.cos(np.pi * np.arange(2 * side) / side)
    )
    gammas[0] = 2 * k + np.log(np.tanh(k))
    factors = np.array(
        [2 * f(side * gammas[parity::2] / 2) for parity in (0, 1) for f in (np.cosh, np.sinh)]
    )
    logs, signs = np.log(np.abs(factors)).sum(axis=1), np.sign(factors).prod(axis=1)
    return side**2 / 2 * np.log(2 * np.sinh(2 * k)) + special.logsumexp(logs, b=signs / 2)


@pytest.mark.parametrize("k", [0.3, 0.4407, 0.6])
def test_grid_energy_matches_the_exact_solution(k):
    model = GraphFamily(family="grid", coupling=k).build(1024)
    rows, (first, second, _) = model.sample(4096, seed=0), model.edges()
    bonds = (rows[:, first] * rows[:, second]).mean(axis=1)
    exact = (
        (kaufman_log_partition(32, k + 1e-6) - kaufman_log_partition(32, k - 1e-6)) / 2e-6 / 2048
    )
    assert abs(bonds.mean() - exact) < 4 * stats.sem(bonds)
    assert abs(np.sign(rows.sum(axis=1)).mean()) < 4 / 64


@pytest.mark.parametrize("method", METHODS[1:])
def test_rows_are_independent_and_do_not_depend_on_threads_or_m(method):
    model = RR.build(40, 0)
    with limit_threads(1):
        rows = model.sample(6000, seed=3, method=method)
    with limit_threads(3):
        assert np.array_equal(model.sample(7000, seed=3, method=method)[:6000], rows)
    for lag in (1, 8, 16, 32, 64, 512):
        overlaps = (rows[lag:] * rows[:-lag]).mean(axis=1)
        assert abs(overlaps.mean()) < 4 * stats.sem(overlaps)


def test_a_model_out_of_reach_is_refused_with_the_reason():
    glass = GraphFamily(family="regular", degree=6, coupling=3, signs="random").build(600, 0)
    with pytest.raises(ConvergenceError, match=r"heat_bath: .*cluster: .*tempering: "):
        glass.sample(10)


def test_editing_a_model_reruns_the_pilot():
    model = IsingModel(np.zeros((3, 3)))
    model.sample(1)
    model.fields[:] = 20
    assert (model.sample(50) == 1).all()


def test_missing_cells_are_drawn_given_the_rest():
    model = IsingModel([[0, 0.7], [0.7, 0]], [0, -0.2])
    cells, missing = np.ones((20_000, 2), np.int8), np.tile([False, True], (20_000, 1))
    rows = redraw_cells(
        model.couplings, model.fields, Spins.pack(cells), Spins.pack(missing), 2, 0
    ).unpack()
    assert (rows[:, 0] == 1).all()
    assert rows[:, 1].mean() == pytest.approx(np.tanh(0.5), abs=0.025)


@pytest.mark.parametrize("signs", ["positive", "random"])
def test_a_basin_that_random_starts_miss_is_not_overlooked(signs):
    """The hub's field wins at first, but its leaves' fields outweigh it once they follow."""
    star = GraphFamily(family="star", signs=signs).build(200, 0)
    star.fields[:] = -0.65 * star.couplings[[0]].toarray().ravel()
    star.fields[0] = 18
    with pytest.raises(ConvergenceError):
        star.sample(10, method="gibbs")
    exact = np.tanh(18 + 199 / 2 * np.log(np.cosh(0.14) / np.cosh(0.66)))
    for method in "auto", "stratified":
        hub = star.sample(8192, seed=0, method=method)[:, 0]
        assert hub.mean() == pytest.approx(exact, abs=0.02)

    # With a weaker pull the first basin can be left, and the draws must find the right balance.
    star = GraphFamily(family="star", signs=signs).build(30, 0)
    star.fields[:] = -0.65 * star.couplings[[0]].toarray().ravel()
    star.fields[0] = 2
    exact = np.tanh(2 + 29 / 2 * np.log(np.cosh(0.14) / np.cosh(0.66)))
    assert star.sample(8192, seed=0)[:, 0].mean() == pytest.approx(exact, abs=0.03)


@pytest.mark.parametrize("method", ["auto", "gibbs"])
@pytest.mark.parametrize("spread", [0, 0.1])
def test_the_odds_of_a_hub_do_not_overflow(method, spread):
    """By symmetry its mean is 0, though the first half of its leaves give odds of e^800."""
    couplings = np.tile(np.linspace(0.4 - spread, 0.4 + spread, 1000), 2)
    star = IsingModel.from_edges(2001, [(0, leaf) for leaf in range(1, 2001)], couplings)
    star.fields[1:] = np.repeat([5, -5], 1000)
    assert star.sample(2048, seed=0, method=method)[:, 0].mean() == pytest.approx(0, abs=0.08)


def test_each_lane_of_a_stream_is_numpys_sfc64():
    @numba.njit
    def fill(key, start, draws):
        stream = open_stream(key)
        for part, lanes in enumerate(stream):
            store(start, (part, 0), lanes)
        for step in range(len(draws)):
            bits, stream = draw(stream)
            store(draws, (step, 0), bits)

    start, draws = np.empty((4, 8), np.uint64), np.empty((100, 8), np.uint64)
    fill(np.uint64(1234567), start, draws)
    # From the seed 1234567, SplitMix64's published outputs.
    assert start[0, 1:3].tolist() == [6457827717110365317, 3203168211198807973]
    assert len(np.unique(start[:3])) == 24
    generator = np.random.SFC64()
    for lane in range(8):
        generator.state = generator.state | {"state": {"state": start[:, lane].copy()}}
        assert np.array_equal(generator.random_raw(100), draws[:, lane])


def splitmix(key, numbers):
    x = np.atleast_1d(numbers).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + key
    x = (x ^ x >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> 27) * np.uint64(0x94D049BB133111EB)
    return x ^ x >> 31


def as_bits(words):
    return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), axis=-1, bitorder="little")


def plain_sweep(model, has_table, bounds, key):
    """One sweep of (2, N, 512) bounds of ±1, from the random numbers that the kernel takes."""
    generators = [np.random.SFC64() for _ in range(8)]
    for generator, start in zip(generators, splitmix(key, range(24)).reshape(3, 8).T, strict=True):
        generator.state = generator.state | {"state": {"state": np.append(start, np.uint64(1))}}
    for site, couplings in enumerate(model.couplings.toarray()):
        digits = 12 if has_table[site] else 32
        noise = np.column_stack([generator.random_raw(digits) for generator in generators])
        if has_table[site]:
            leading = 2 ** np.arange(digits)[::-1] @ as_bits(noise)
        else:
            leading = noise.view(np.uint32).T.ravel()
        further = splitmix(key, 24 + 512 * site + np.arange(512)) / 2**64
        uniform = (leading + further) / 2**digits
        local = couplings.clip(min=0) @ bounds + couplings.clip(max=0) @ bounds[::-1]
        chances = special.expit(-2 * (local + model.fields[site]))
        bounds[:, site] = np.where(uniform < chances, -1, 1)


@given(
    degree=st.sampled_from([1.5, 4, 8, 20, 38]),
    strength=st.sampled_from([0.1, 1, 4, 40]),
    distribution=st.sampled_from(["constant", "gaussian"]),
    field_sd=st.sampled_from([0, 0.5, 20]),
    seed=st.integers(0, 999),
)
def test_bounds_are_bit_for_bit_those_of_plain_arithmetic(
    degree, strength, distribution, field_sd, seed
):
    """An example has some 20 ties, so a quick comparison that misjudges one is caught."""
    model = GraphFamily(
        family="erdos_renyi",
        degree=degree,
        coupling=min(strength / degree, 5),
        distribution=distribution,
        signs="random",
        field_sd=field_sd,
    ).build(40, seed)
    bath = prepare_bath(model.couplings, model.fields, np.ones(1))
    keys = block_keys(seed, 1)
    bounds = np.stack((-np.ones((40, 512)), np.ones((40, 512))))
    first_meeting = 0
    for sweeps, key in enumerate(splitmix(keys[0], np.arange(-5, 0)), 1):
        plain_sweep(model, np.diff(bath.group_starts) > 0, bounds, key)
        if not first_meeting and np.array_equal(*bounds):
            first_meeting = sweeps
    met, lower = couple_from_past(bath, keys, 5)
    assert met[0] == first_meeting
    assert np.array_equal(as_bits(lower[0]), bounds[0] < 0)


def test_a_block_whose_bounds_need_longer_gives_the_same_rows():
    sampler = RR.build(40, 0).sampler("heat_bath")
    rows = sampler.draw(4096, seed=0).unpack()
    sampler.evidence = replace(sampler.evidence, sweeps=5)
    assert np.array_equal(sampler.draw(4096, seed=0).unpack(), rows)


def test_the_config_and_the_command_offer_every_method():
    assert set(SAMPLINGS) == {"auto", "exact", *COST_PER_VISIT}
