import shutil
from pathlib import Path

import pytest

from pipeline import InputError
from pipeline.study import sources
from pipeline.study.config import load_study
from pipeline.study.layout import batch_at, slug
from pipeline.study.products import Products
from references import ROOT

CONFIG = """experiments:
  e:
    graphs:
      g: {family: regular}
    N: [20]
    M: [100]
    lam: [0.001]
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(text):
        Path("config.yaml").write_bytes(text.encode())
        return load_study(["config.yaml"])

    return load


@pytest.mark.parametrize(
    "path",
    [ROOT / "config.yaml", *ROOT.glob("workflow/examples/*.yaml")],
    ids=lambda path: path.name,
)
def test_shipped_configs_are_valid(load, path):
    products = Products(load(path.read_text()))
    products.require_affordable(on_this_machine=False)
    assert products.jobs


@pytest.mark.parametrize(
    "text",
    [
        CONFIG.replace("0.001", "1e-3").replace("100", "1e2"),
        CONFIG.replace("[", "").replace("]", ""),
        CONFIG.replace("[0.001]", '["0.001", 0.001]'),
        "\ufeff" + CONFIG.replace("\n", "\r\n"),
        CONFIG.replace("M: [100]", "alpha: 5") + "datasets:\n",
    ],
)
def test_other_spellings_plan_the_same_jobs(load, text):
    assert Products(load(text)).paths() == Products(load(CONFIG)).paths()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("lam:", "lamb:", r"experiments\.e\.lamb: unknown key; did you mean lam"),
        ("regular", "regular, coupling_: 1", "did you mean coupling"),
        ("N:", "n:", "did you mean N"),
        ("0.001", "-1", r"lam: should be greater than 0"),
        ("[0.001]", "0,3", "should be a number"),
        ("[100]", "100.5", "M: should be a valid integer"),
        ("[20]", "21", "graphs.g: an odd degree needs an even N"),
        ("[20]", "1e7", "limit"),
        ("regular", "grid", "such as 16"),
        ("regular", "file, path: absent.csv", "no such file"),
        ("    N:", "    alpha: 1\n    N:", "only one of M, alpha and c"),
        ("    N:", "    M: 5\n    N:", "duplicate key"),
        ("    N:", "\tN:", "not valid YAML"),
        ("    N:", "    loss: lasso\n    N:", "'linear', 'logistic' or 'screening'"),
        ("regular}", "regular, coupling: 2}\n    theory: replica", "paramagnetic"),
        ("    M: [100]\n", "", "one of M, alpha and c is required"),
    ],
)
def test_mistakes_name_their_key_and_fix(load, old, new, message):
    with pytest.raises(InputError, match=message):
        load(CONFIG.replace(old, new))


def test_too_large_a_study_is_refused_with_the_estimate(load):
    products = Products(load(CONFIG.replace("[20]", "1e6").replace("[100]", "1e8")))
    with pytest.raises(InputError, match=r"too large.*CPU hours.*GB of memory"):
        products.require_affordable(on_this_machine=True)


def test_a_job_is_rebuilt_from_its_path(load):
    study = load(CONFIG)
    batch = Products(study).jobs[0].batch
    wildcards = {
        "graph": batch.graph.key,
        "n": "20",
        "ms": "100",
        "seeds": "0-19",
        "estimator": "linear",
        "lam": "0.001",
        "nodes": "0",
    }
    assert batch_at(study, wildcards) == batch


def test_names_become_distinct_safe_file_names():
    names = ["a b", "a_b", "A_b", "../a b", "a'b", "$(x)", "", ".", "é" * 300]
    slugs = {slug(name).lower() for name in names}
    assert len(slugs) == len(names)
    assert all(
        len(name) < 64 and name.replace("-", "_").isidentifier() and name.isascii()
        for name in slugs
    )


@pytest.mark.parametrize(
    ("edited", "affected"),
    [
        ("plots/comparison.py", {"plots.comparison"}),
        ("plots/report.html", {"plots.report"}),
        ("theory/far_spins.py", {"study.theory"}),
        ("solvers/newton.py", {"study.fit", "study.theory", "plots.report"}),
        ("sampling/heat_bath.py", {"study.sample", "study.fit", "study.theory", "plots.report"}),
    ],
)
def test_an_edit_reaches_only_the_stages_that_use_it(tmp_path, monkeypatch, edited, affected):
    shutil.copytree(ROOT / "src", tmp_path / "src")
    monkeypatch.setattr(sources, "_ROOT", tmp_path / "src")
    stages = ["study.sample", "study.fit", "study.theory", "plots.comparison", "plots.report"]
    before = {stage: sources.source_digest.__wrapped__(f"pipeline.{stage}") for stage in stages}
    with (tmp_path / "src/pipeline" / edited).open("a") as file:
        file.write("\n")
    assert {
        stage
        for stage in stages
        if sources.source_digest.__wrapped__(f"pipeline.{stage}") != before[stage]
    } == affected
