"""The figures that matplotlib draws, as jobs for the second process.

matplotlib is imported inside the jobs, so the process that hands them out never loads it.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pipeline.plots.scenes import DifferencePanel, NetworkScene

Renderings = dict[str, bytes]  # by suffix: svg, png and pdf


def render_network(scene: NetworkScene) -> Renderings:
    from pipeline.plots.drawing import draw_network
    from pipeline.plots.style import in_all_formats

    return in_all_formats(draw_network(scene))


def render_differences(panels: list[DifferencePanel]) -> Renderings:
    from pipeline.plots.differences import draw_differences
    from pipeline.plots.style import in_all_formats

    return in_all_formats(draw_differences(panels))


def write_figure(renderings: Renderings, name: str, folder: Path) -> str:
    """Returns the SVG, for the page."""
    for suffix, content in renderings.items():
        (folder / f"{name}.{suffix}").write_bytes(content)
    return renderings["svg"].decode()
