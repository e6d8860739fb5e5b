import numpy as np
import pytest

from pipeline import GraphFamily, InputError, IsingModel, plan_samples
from pipeline.selection.trial import run_trial
from references import RR

HUBS = GraphFamily(family="scale_free", distribution="uniform", field_sd=0.2)


@pytest.mark.parametrize(
    ("family", "goal", "options"),
    [
        (RR, (0.95, 0.95), {}),
        (RR, (0.9, 0.8), {"loss": "linear", "lam": 0.25}),
        (HUBS, (0.8, 0.9), {"loss": "screening"}),
        (RR, (0.9, 0.9), {"loss": "adaptive"}),
    ],
)
def test_the_goal_is_met_at_the_planned_size_and_not_below(family, goal, options):
    model = family.build(80, 0)
    plan = plan_samples(model, *goal, **options)

    def margin(m):
        runs = [
            run_trial(
                model, model.sampler().draw(m, 500 + run), plan.loss, plan.lam, plan.fit_fields
            )
            for run in range(200)
        ]
        return (np.mean([(run["precision"], run["recall"]) for run in runs], axis=0) - goal).min()

    assert margin(plan.m) > -0.01
    assert margin(int(0.75 * plan.m)) < -0.01


@pytest.mark.parametrize(
    ("model", "options", "reason"),
    [
        (RR.build(30, 0), {"lam": 0.5}, "signal of the weakest edges"),
        (
            GraphFamily(family="chain", coupling=0.01).build(30),
            {"max_m": 2000},
            "lost in the noise",
        ),
        (IsingModel(np.zeros((4, 4))), {}, "no edges"),
        (RR.build(30, 0), {"recall": 1}, "below 1"),
    ],
)
def test_an_unreachable_goal_gets_its_reason(model, options, reason):
    with pytest.raises(InputError, match=reason):
        plan_samples(model, **options)
