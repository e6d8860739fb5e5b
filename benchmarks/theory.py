"""Predictions and plans, which have no installable peer."""

from benchmarks.common import RANDOM_REGULAR, duration, timed
from pipeline import local_prediction, plan_samples, replica_prediction


def run(paths):
    model = RANDOM_REGULAR.build(200, seed=1)
    for loss in ("linear", "logistic", "screening"):
        points = [(200, m, 3, 0.4, 0.3) for m in (10, 40, 1000, 10**9)] + [
            (225, m, 4, 0.2, 0.15) for m in (10, 45, 90)
        ]
        slowest = max(
            timed(lambda point=point, loss=loss: replica_prediction(*point, loss), 0)[0]
            for point in points
        )
        local, _ = timed(lambda loss=loss: local_prediction(model, 200, 0.3, loss), 0)
        plan, _ = timed(lambda loss=loss: plan_samples(model, loss=loss), 0)
        yield {
            "loss": loss,
            "slowest replica point, M = 10 to 10⁹": duration(slowest),
            "local point, N = M = 200": duration(local),
            "plan, N = 200": duration(plan),
        }
