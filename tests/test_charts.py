"""The report's charts are read back from their SVG, as a reader would read them by their axes."""

import re
import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.plots import evidence
from pipeline.plots.colours import NEGATIVE, POSITIVE
from pipeline.plots.style import text_width
from pipeline.plots.svg import Scale, rough_width


def elements(svg, tag):
    return list(ET.fromstring(svg).iter(f"{{http://www.w3.org/2000/svg}}{tag}"))


def number(label):
    return float(label.replace("−", "-").replace(",", ""))


@given(st.floats(-1e4, 1e4), st.floats(1e-3, 1e4))
def test_ticks_stand_where_their_labels_say(low, span):
    scale = Scale(low, low + span, 10, 110)
    ticks = scale.ticks()
    assert 2 <= len(ticks) <= 5
    for place, label in ticks:
        assert scale(number(label)) == pytest.approx(place, abs=1e-3)
        assert 10 - 1e-3 <= place <= 110 + 1e-3


@pytest.mark.parametrize("name", ["WWW mmm", "Sleeps badly?", "ADHD_17 – Q2", "Усталость", "ill"])
def test_names_get_the_room_that_they_take(name):
    assert 0.98 * text_width(name) <= rough_width(name) <= 1.6 * text_width(name)


def test_dots_stand_at_their_couplings_on_both_scales():
    couplings = [0.42, -0.3, 0.11]
    edges = pd.DataFrame({"source": list("<ab"), "target": list("c&d"), "coupling": couplings})
    svg = evidence.draw_intervals(edges.assign(inclusion=0.5))
    dots = sorted((float(dot.get("cy")), float(dot.get("cx"))) for dot in elements(svg, "circle"))
    texts = elements(svg, "text")
    words = [text.text for text in texts]
    assert words[:3] == ["< – c", "a – &", "b – d"]
    bottom = words.index("coupling, with its 95% interval")
    top = words.index("on the 0/1 scale")
    for ticks, factor in (texts[3:bottom], 1), (texts[bottom + 1 : top], 4):
        line = np.polyfit([float(t.get("x")) for t in ticks], [number(t.text) for t in ticks], 1)
        read = np.polyval(line, [x for _, x in dots])
        assert read / factor == pytest.approx(couplings, abs=0.003)


def test_the_matrix_has_couplings_below_and_verdicts_above():
    couplings = np.array([[0, 0.5, -0.5], [0.5, 0, 0], [-0.5, 0, 0]])
    verdicts = np.array([[0, 0, 1], [0, 0, 2], [0, 0, 0]])
    tiles = elements(evidence.draw_matrix(couplings, verdicts, list("abc")), "g")[-1]
    seen = np.empty((3, 3), object)
    for path in tiles:
        for run in re.findall(r"M(\d+) (\d+)\.5h(\d+)", path.get("d")):
            column, row, length = map(int, run)
            seen[row, column : column + length] = path.get("stroke")
    present, undecided, white = evidence.VERDICT_COLOURS.values()
    assert seen.tolist() == [
        [white, present, undecided],
        [POSITIVE, white, white],
        [NEGATIVE, white, white],
    ]
