"""The folder of a plan."""

from pathlib import Path
from typing import Any

from pipeline.io.folders import writing
from pipeline.io.storage import provenance, write_json, write_table
from pipeline.planning.plan import Plan
from pipeline.plots.plan_figure import plot_plan
from pipeline.reports.contents import PLAN_RESULTS
from pipeline.reports.figures import write_figure


def write_plan(plan: Plan, settings: dict[str, Any], folder: Path) -> None:
    answer = {name: value for name, value in vars(plan).items() if name != "curves"}
    with writing(folder, PLAN_RESULTS) as draft:
        write_json(answer | provenance(settings) | {"config": settings}, draft / "plan.json")
        write_table(plan.curves, draft / "curves.csv", settings)
        write_figure(plot_plan(plan), draft / "plan", settings, ["png"])
