"""Two threads against one."""

from math import inf

from benchmarks.common import RANDOM_REGULAR, duration, real_tables, synthetic, timed
from pipeline import IsingLasso, IsingSelector
from pipeline.jit import limit_threads

_TURNS = 3


def run(paths):
    wide = synthetic(10_000, 2000)
    long = synthetic(500, 4000)
    model = RANDOM_REGULAR.build(2000, seed=1)
    cases = {
        "linear, N = 10,000, M = 2,000": lambda: IsingLasso("linear", 0.1).fit(wide),
        "logistic, N = 10,000, M = 2,000": lambda: IsingLasso("logistic", 0.1).fit(wide),
        "logistic, dense, N = 500, M = 4,000": lambda: IsingLasso("logistic", 0.02).fit(long),
        "default selector, N = 500, M = 4,000": lambda: IsingSelector().fit(long),
        "sampling, N = 2,000, M = 20,000": lambda: model.sample(20_000, seed=0),
    }
    for name, X in real_tables(paths):
        cases[f"default selector, {name}"] = lambda X=X: IsingSelector().fit(X)
    for name, function in cases.items():
        seconds = [inf, inf]
        for threads in (1, 2) * _TURNS:
            with limit_threads(threads):
                seconds[threads - 1] = min(seconds[threads - 1], timed(function)[0])
        yield {
            "case": name,
            "one": duration(seconds[0]),
            "two": duration(seconds[1]),
            "ratio": f"{seconds[0] / seconds[1]:.2f}×",
        }
