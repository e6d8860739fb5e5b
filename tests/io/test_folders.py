"""A result folder holds all of one run, and nothing of the user's is lost."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import igraph
import pandas as pd
import pytest

from pipeline import InputError, read_model
from pipeline.io.folders import Results, require_whole, writing
from pipeline.reports.source import Source
from references import DATA, command

TRUTH = DATA / "exports" / "truth.csv"
SAMPLE = ("sample", "--family", "chain", "-n", 4, "-m", 50)
# Writes a, b and c, or with "new" b, c and d, and is signalled at the given rename or removal.
WRITER = """
import itertools, os, signal, sys
from pathlib import Path
from pipeline.io.folders import Results, writing
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
text, fatal, number = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
steps = itertools.count(1)
def counted(step):
    def run(*paths):
        if next(steps) == fatal:
            os.kill(os.getpid(), number)
        return step(*paths)
    return run
Path.replace, Path.unlink = counted(Path.replace), counted(Path.unlink)
with writing(Path("out"), Results("test", "c", ())) as draft:
    for name in "bcd" if text == "new" else "abc":
        (draft / name).write_text(text)
"""
OLD = dict.fromkeys("abc", "old")
NEW = dict.fromkeys("bcd", "new")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents(folder="out"):
    return {path.name: path.read_text("latin-1") for path in Path(folder).glob("[!.]*")}


def write(text, fatal=0, number=0):
    return subprocess.run([sys.executable, "-c", WRITER, text, str(fatal), str(number)]).returncode


def write_here(files):
    with writing(Path("out"), Results("test", "c", ())) as draft:
        for name, text in files.items():
            (draft / name).write_text(text)


def test_a_kill_at_any_step_mixes_nothing_and_the_next_run_mends_it():
    write("old")
    fatal = 1
    while write("new", fatal, signal.SIGKILL.value):
        found = contents()
        assert found.items() <= OLD.items() or found.items() <= NEW.items()
        assert "c" not in found or found in (OLD, NEW)
        with pytest.raises(InputError, match="may be incomplete"):
            read_model("out")
        write_here(OLD)
        require_whole(Path("out"))
        assert contents() == OLD
        fatal += 1
    assert fatal > 8
    assert contents() == NEW


def test_a_full_disk_leaves_the_earlier_run(monkeypatch):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_here(OLD)
    monkeypatch.setattr("shutil.copyfile", fail)
    with pytest.raises(InputError, match="No space left"):
        write_here(NEW)
    require_whole(Path("out"))
    assert contents() == OLD


def test_files_that_are_the_same_stay_in_place():
    write_here(OLD)
    os.link("out/a", "link")
    write_here(OLD | {"c": "new"})
    assert Path("out/a").samefile("link")


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS])
def test_a_file_system_without_locks(number, monkeypatch):
    def fail(*arguments):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("fcntl.flock", fail)
    monkeypatch.setattr("pipeline.io.folders._LOCK_SECONDS", 0.1)
    write_here(OLD)
    write_here(NEW)
    assert contents() == NEW


def test_a_damaged_listing_is_named_and_deleting_it_is_enough():
    command("fit", TRUTH, "--out", "out")
    listing = Path("out/.ising-select.json")
    for damage in "[]", "{", '{"files": {"fit": 3}}':
        listing.write_text(damage)
        assert f"{listing} is damaged. Delete it" in command(
            "fit", TRUTH, "--out", "out", fails=True
        )
    listing.unlink()
    Path("out/network.pdf").rename("network.pdf")
    Path("out/network.pdf").write_text("mine")
    assert "overwrite out/network.pdf, which" in command("fit", TRUTH, "--out", "out", fails=True)
    Path("network.pdf").replace("out/network.pdf")
    command("fit", TRUTH, "--out", "out", "--method", "ebic", "--bootstrap", 0)
    assert contents().keys() == json.loads(listing.read_text())["files"]["fit"].keys()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_other_signals_wait_for_the_swap(number):
    write("old")
    assert write("new", 5, number.value)
    assert contents() == NEW


def test_runs_at_the_same_time_take_turns():
    with ThreadPoolExecutor(6) as pool:
        assert not any(pool.map(write, ["old", "new"] * 3))
    assert contents() in (OLD, NEW)


def test_an_interrupted_report_leaves_the_earlier_fit(monkeypatch):
    def interrupt(*arguments, **keywords):
        raise KeyboardInterrupt

    shutil.copytree(DATA / "stored" / "fit", "out")
    before = contents()
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", interrupt)
    command("fit", TRUTH, "--out", "out", "--exclude", "mood", "--bootstrap", 0, fails=True)
    assert contents() == before


def test_a_folder_of_version_one_opens_and_is_fitted_again():
    shutil.copytree(DATA / "stored" / "fit", "out")
    stored = pd.read_parquet("out/edges.parquet")
    assert read_model("out").edges()[2].tolist() == pytest.approx(stored["coupling"].tolist())
    command("sample", "--edges", "out", "-m", 10, "--out", "rows.csv")
    Path("out/mine.txt").write_text("mine")
    command("fit", TRUTH, "--out", "out", "--bootstrap", 0)
    assert pd.read_csv("out/edges.csv")["source"].tolist() == stored["source"].tolist()
    assert json.loads(Path("out/fit.json").read_text())["config"]["bootstrap"] == 0
    assert {"mine.txt", "stability.csv", "stability.parquet"} & set(contents()) == {"mine.txt"}


def test_only_its_own_files_are_replaced():
    Path("stability.csv").write_text("mine")
    command("fit", TRUTH, "--out", ".", "--bootstrap", 0)
    assert Path("stability.csv").read_text() == "mine"
    with Path("nodes.csv").open("a") as file:
        file.write("my remark\n")
    before = contents(".")
    assert "nodes.csv" in command("fit", TRUTH, "--out", ".", "--bootstrap", 0, fails=True)
    assert "edges.csv" in command(*SAMPLE, "--out", "x.csv", "--truth", ".", fails=True)
    assert contents(".") == before


@pytest.mark.parametrize(
    "name", ["nodes.csv", "report.html", "network.png", "fit.json", "model_edges.csv"]
)
def test_a_file_in_the_way_stops_the_fit(name, monkeypatch):
    monkeypatch.delattr(Source, "fit")
    Path(name).write_text("mine")
    assert name in command("fit", TRUTH, "--out", ".", fails=True)
    assert os.listdir() == [name]  # noqa: PTH208


def test_sample_overwrites_only_its_own_rows():
    assert "overwrite" in command(*SAMPLE, "--out", "t/edges.csv", "--truth", "t", fails=True)
    Path("mine.csv").write_text("mine")
    assert "overwrite" in command(*SAMPLE, "--out", "mine.csv", fails=True)
    for _ in range(2):
        command(*SAMPLE, "--out", "t/rows.csv", "--truth", "t")
    assert len(pd.read_csv("t/rows.csv")) == 50


def test_igraph_reads_the_names():
    names = ["a\ufffe", "a\uffff", "c", "d", "e", "sex"]
    table = pd.read_csv(TRUTH).set_axis(names, axis=1)
    table.assign(sex=table["sex"].map(["F", "M"].__getitem__)).to_csv("t.csv", index=False)
    command("fit", "t.csv", "--out", "out", "--bootstrap", 0)
    graph = igraph.Graph.Read_GraphML("out/network.graphml")
    assert graph.vs["name"] == ["a\ufffd", "a\ufffd", *names[2:]]
    assert graph.vs["label"][-1] == "sex = M"
    assert graph.ecount() == 5
    assert Path("out/report.html").read_text().count("sex = M") >= 4  # two figures, two tables
