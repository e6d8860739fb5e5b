"""Through Snakemake, which takes seconds to start. test_reruns.py has the rest, in process."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from collections import Counter

import pandas as pd
import pytest

from references import DATA, ROOT
from studies import run_jobs

CONFIG = """seeds_per_job: 3
experiments:
  "../it's $(a) b":
    graphs:
      "=rr": {family: regular, signs: random}
    N: 30
    M: [60, 200]
    lam: [0.25]
    theory: replica
    seeds: 4
"""
DATASET = "datasets:\n  mine: {path: 'my {data}.csv', bootstrap: 3}\n"


def run(folder, config, *arguments, fails=False, environment=None):
    """Returns the output, and how many jobs of each rule ran."""
    if config:
        (folder / "config.yaml").write_text(config)
    command = [sys.executable, "-m", "pipeline", "run", *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    output = done.stdout + done.stderr
    assert bool(done.returncode) == fails, output
    assert "Traceback" not in output, output
    return output, Counter(re.findall(r"Finished jobid: \d+ \(Rule: (\w+)\)", output))


def tables(folder):
    return [
        pd.read_parquet(folder / "results" / f"{name}.parquet")
        for name in ("comparison", "runs", "theory")
    ]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The wheel's folder, and an environment that prefers it to the checkout."""
    site = tmp_path_factory.mktemp("site")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", site]
    subprocess.run(build, cwd=ROOT, check=True)
    with zipfile.ZipFile(next(site.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    return site, os.environ | {"PYTHONPATH": str(site)}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study") / "a folder"
    folder.mkdir()
    run(folder, CONFIG, "--cores", "2")
    return folder


def test_a_small_study_end_to_end(finished):
    comparison, runs, _ = tables(finished)
    assert len(runs) == 8
    simulated, replica = (
        comparison[comparison["source"] == source].set_index("M")
        for source in ("simulation", "replica")
    )
    assert simulated["recall"].tolist() == pytest.approx(
        runs.groupby("M")["recall"].mean().tolist()
    )
    assert simulated["rss_se"].tolist() == pytest.approx(
        (runs.groupby("M")["rss"].std() / 2).tolist()
    )
    assert (simulated["recall"] - replica["recall"]).abs().max() < 0.08
    assert sorted(path.suffix for path in finished.glob("results/figures/*")) == [".pdf", ".png"]
    assert {path.name for path in finished.parent.glob("*/*")} == {
        ".snakemake",
        "config.yaml",
        "results",
    }
    assert set(pd.read_csv(finished / "results/comparison.csv")["graph"]) == {"'=rr"}


def test_the_wheel_has_the_same_code_and_so_reruns_only_what_is_missing(installed, finished):
    """A job that samples or fits would compile its kernels again, for the other path."""
    site, environment = installed
    for packed, own in ("pipeline", "src/pipeline"), ("pipeline/bundled/workflow", "workflow"):
        for path in (ROOT / own).rglob("*.*"):
            if "__pycache__" not in path.parts:
                assert (site / packed / path.relative_to(ROOT / own)).exists()
    (finished / "results/comparison.csv").unlink()
    output, jobs = run(finished, None, environment=environment)
    assert str(site / "pipeline/bundled") in output
    assert jobs.keys() == {"aggregate", "all"}


def test_cores_batches_and_the_executor_do_not_change_the_numbers(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own = run_jobs(CONFIG.replace("seeds_per_job: 3", "seeds_per_job: 2"))
    for stored, table in zip(tables(finished), (own.comparison, own.runs, own.theory), strict=True):
        pd.testing.assert_frame_equal(stored[table.columns], table, check_exact=True)


def test_going_back_restores_the_tables_and_moves_a_data_set_aside(finished, tmp_path):
    copy = shutil.copytree(finished, tmp_path / "copy")
    shutil.copy(DATA / "awkward/two_columns.csv", copy / "my {data}.csv")
    jobs = run(copy, CONFIG.replace("seeds: 4", "seeds: 5") + DATASET)[1]
    assert (jobs["sample"], jobs["fit"], jobs["theory"]) == (1, 1, 0)
    assert len(tables(copy)[1]) == 10
    assert len(pd.read_csv(copy / "results/datasets/mine/edges.csv")) == 1
    assert (copy / "results/datasets/mine/model_edges.csv").exists()

    shutil.rmtree(copy / ".snakemake")
    jobs = run(copy, CONFIG)[1]
    assert jobs.keys() == {"stamp", "record_config", "aggregate", "plot", "all"}
    for before, after in zip(tables(finished), tables(copy), strict=True):
        pd.testing.assert_frame_equal(before, after, check_exact=True)
    assert not (copy / "results/datasets/mine").exists()
    assert len(list(copy.glob("results/superseded/*/mine/edges.csv"))) == 1


def test_a_data_set_keeps_its_network_if_the_job_for_its_model_fails(tmp_path):
    shutil.copy(DATA / "awkward/two_columns.csv", tmp_path / "my {data}.csv")
    folder = tmp_path / "results/datasets/mine"
    run(tmp_path, DATASET, "--until", "fit_dataset", "--notemp")
    (folder / "model_edges.csv").write_text("mine")
    assert "would overwrite" in run(tmp_path, None, fails=True)[0]
    assert len(pd.read_csv(folder / "edges.csv")) == 1
    assert "There is no fit check" in (folder / "report.html").read_text()

    (folder / "model_edges.csv").unlink()
    assert run(tmp_path, None)[1].keys() == {"check_dataset", "all"}
    assert "There is no fit check" not in (folder / "report.html").read_text()
    assert not list(tmp_path.rglob("*.pickle"))
    assert not run(tmp_path, None)[1]


def test_a_forced_rule_copies_nothing_from_earlier_jobs(finished, tmp_path):
    copy = shutil.copytree(finished, tmp_path / "copy")
    for stored in list(copy.glob("results/work/*/*/*/fit-*")):
        shutil.copy(stored, stored.with_name("fit-earlier.json.gz"))
    assert run(copy, None, "--until", "fit", "--forcerun", "fit")[1].keys() == {"fit"}
    logs = "".join(log.read_text() for log in copy.glob("results/logs/*/*/*/fit-*.log"))
    assert logs.count("fitting") == 8


def test_a_bad_config_stops_before_any_job(tmp_path):
    assert "did you mean seeds" in run(tmp_path, CONFIG.replace("seeds:", "seed:"), fails=True)[0]
    assert not (tmp_path / "results").exists()


def test_a_study_that_the_first_release_stored_opens_and_reruns(tmp_path):
    with zipfile.ZipFile(DATA / "study_0.1.0.zip") as archive:
        archive.extractall(tmp_path)
    stored = [table.query("experiment == 'kept'") for table in tables(tmp_path)]
    run(tmp_path, (tmp_path / "config.yaml").read_text().partition("  dropped:")[0])
    for old, new in zip(stored, tables(tmp_path), strict=True):
        assert set(old) <= set(new)
        assert len(old) == len(new)
    columns = stored[1].columns.drop(["package_version", "config_digest", "violation"])
    pd.testing.assert_frame_equal(
        stored[1][columns].reset_index(drop=True), tables(tmp_path)[1][columns]
    )
    assert len(list(tmp_path.glob("results/superseded/*/dropped.pdf"))) == 1


def test_the_wheel_has_examples_profiles_and_reports(installed, finished, tmp_path, monkeypatch):
    site, environment = installed
    monkeypatch.chdir(tmp_path)
    init = [sys.executable, "-m", "pipeline", "init", "--example", "small", "--profiles"]
    subprocess.run(init, env=environment, check=True)
    assert (tmp_path / "profiles/slurm/config.yaml").exists()
    assert len(run_jobs((tmp_path / "config.yaml").read_text()).comparison) == 12
    assert {"fit.html", "network.graphml"} <= {file.name for file in site.glob("**/templates/*")}
    run(finished, None, "--report", str(tmp_path / "report.html"), environment=environment)
    assert "Dashed lines are the replica theory" in (tmp_path / "report.html").read_text()
