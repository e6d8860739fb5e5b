from itertools import product

import numpy as np
import pytest
from scipy import stats

from pipeline import GraphFamily, InputError, IsingModel


@pytest.mark.parametrize(("n", "method"), [(6, "auto"), (16, "auto"), (16, "gibbs")])
def test_conditional_rows_agree_with_enumeration(n, method):
    model = GraphFamily(family="erdos_renyi", signs="random", field_sd=0.4).build(n, seed=0)
    states = np.array(list(product((-1, 1), repeat=n)))
    states = states[(states[:, 1] == 1) & (states[:, 4] == -1)]
    weights = np.exp(np.sum(states * (states @ model.couplings / 2 + model.fields), axis=1))
    expected = states.T * (weights / weights.sum()) @ states  # With spin 1, this has the means.

    rows = model.sample(40_000, seed=0, method=method, given={1: 1, 4: 0}).astype(float)
    assert (rows[:, [1, 4]] == [1, -1]).all()
    errors = np.sqrt(np.abs(1 - expected**2) / len(rows))
    limit = stats.norm.isf(0.001 / n**2)
    assert (np.abs(rows.T @ rows / len(rows) - expected) <= limit * errors + 1e-9).all()


def test_every_spin_or_none_can_be_held():
    model = IsingModel([[0, 1], [1, 0]], names=["a", "b"])
    assert model.sample(2, given={"a": True, "b": -1}).tolist() == [[1, -1]] * 2
    assert np.array_equal(model.sample(50, 0, given={}), model.sample(50, 0))


def test_an_edited_model_is_conditioned_afresh():
    model = IsingModel([[0, 1], [1, 0]])
    assert model.conditional({0: 1}).fields == [1]
    model.fields[1] = 2
    assert model.conditional({0: 1}).fields == [3]


@pytest.mark.parametrize(
    ("given", "message"),
    [({"z": 1}, "no such spin"), ({0: 2}, "1 for yes"), ({0: "yes"}, "1 for yes"), ([0], "map")],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(InputError, match=message):
        IsingModel(np.zeros((2, 2))).sample(1, given=given)
