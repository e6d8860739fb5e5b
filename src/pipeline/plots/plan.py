"""A plan's curves, with the goal marked."""

from matplotlib.figure import Figure

from pipeline.planning.plan import Plan
from pipeline.plots.style import MUTED, NEGATIVE, POSITIVE, styled


@styled()
def plot_plan(plan: Plan) -> Figure:
    figure = Figure((8, 3.4), layout="constrained")
    simulated, predicted = (
        plan.curves[plan.curves["source"] == source] for source in ("simulation", "local")
    )
    for axes, metric, goal in zip(
        figure.subplots(1, 2), ("precision", "recall"), plan.goal, strict=True
    ):
        axes.axhline(goal, color=NEGATIVE, lw=1, ls="--", label=f"goal, {goal:g}")
        axes.axvline(plan.m, color=MUTED, lw=1, label=f"M = {plan.m:,}")
        if len(predicted):
            axes.plot(predicted["M"], predicted[metric], color=POSITIVE, label="local theory")
        errors = simulated[f"{metric}_se"]
        axes.errorbar(
            simulated["M"],
            simulated[metric],
            errors,
            fmt="o",
            color=POSITIVE,
            ms=4,
            label="simulation",
        )
        axes.set(xlabel="rows, M", ylabel=metric)
        axes.legend(frameon=False, loc="lower right")
    figure.suptitle(
        f"{plan.loss} method" if plan.lam is None else f"{plan.loss} loss at λ = {plan.lam:g}"
    )
    return figure
