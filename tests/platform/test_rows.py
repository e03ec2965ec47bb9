"""Where rows are read, worked on and written: in the command, on Ray's workers, or through the driver."""

import os
import re
import shutil
import signal
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mofkit
from benchmarks.rigs.running import run
from mofkit.data.corpus import chunks as sources
from mofkit.data.corpus import writing
from mofkit.data.corpus.cached_view import cached_view
from mofkit.data.corpus.store import Corpus
from mofkit.runtime.distributed.chunks import Stamp, Stream
from mofkit.runtime.distributed.connection import connect
from mofkit.runtime.distributed.parts import Part, Scratch, regrouped
from mofkit.runtime.distributed.rows import CRASHED, Writers, map_chunks
from mofkit.runtime.storage import Location
from mofkit_data import records
from mofkit_data import sources as files
from mofkit_data.view_spec import ViewSpec
from tests.data.crystals import small_cifs

VIEW = ViewSpec("bond_graph")
ALONE = """
import sys, mofkit
from mofkit.data.corpus import writing
from mofkit.data.corpus.cached_view import cached_view
from mofkit_data.view_spec import ViewSpec
writing.SHARD_ROWS = 4
corpus = mofkit.prepare(table="labels.csv", cifs=["cifs", "more.zip"], out="alone")
print(cached_view(corpus, ViewSpec("bond_graph")).location, "ray" in sys.modules)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Ten structures in `cifs` and `more.zip`, a broken one, and one twice. Three rows make a chunk."""
    texts = {f"m{number}.cif": text for number, text in enumerate(small_cifs(10, 70).values())}
    (tmp_path / "cifs").mkdir()
    for name, text in (dict(list(texts.items())[:6]) | {"m2b.cif": "data_", "notes.md": ""}).items():
        (tmp_path / "cifs" / name).write_text(text)
    with zipfile.ZipFile(tmp_path / "more.zip", "w") as archive:
        for name, text in [*list(texts.items())[5:], ("plot.png", "")]:
            archive.writestr(name, text)
    ids = [*["m9", "m0", "m1", "m1", "m2b", "M3", "m5", "m6", "m7", "m8", "nowhere"]]
    pd.DataFrame({"id": ids, "y": range(len(ids))}).to_csv(tmp_path / "labels.csv", index=False)
    monkeypatch.setattr(records, "CHUNK_ROWS", 3)
    monkeypatch.setattr(sources, "CHUNK_ROWS", 3)
    monkeypatch.setattr(writing, "SHARD_ROWS", 4)
    return tmp_path


def forbid(monkeypatch, *functions):
    """In this process, which is the driver. Workers import their own."""
    driver = os.getpid()
    for owner, name in functions:
        original = getattr(owner, name)

        def guarded(*arguments, original=original, **keywords):
            assert os.getpid() != driver, "the driver did a worker's job"
            return original(*arguments, **keywords)

        monkeypatch.setattr(owner, name, guarded)


def contents(corpus):
    return {
        str(path.relative_to(corpus)): pd.read_parquet(path)
        .map(np.ravel, na_action="ignore")
        .map(repr)
        .to_csv()
        if path.suffix == ".parquet"
        else path.read_text()
        for path in corpus.rglob("*")
        if path.is_file() and "views" not in path.parts
    }


def test_the_command_alone_and_rays_workers_write_the_same_corpus_and_view(
    project, folder, monkeypatch, capsys
):
    alone = run(sys.executable, "-c", ALONE, cwd=folder)
    assert alone.stdout.split()[1] == "False"

    forbid(
        monkeypatch,
        (files, "_read"),
        (files, "zip_members"),
        (Location, "write_table"),
        (Location, "parquet"),
    )
    spread = mofkit.prepare(
        table=folder / "labels.csv", cifs=[folder / "cifs", folder / "more.zip"], out=folder / "ray"
    )
    view = cached_view(spread, VIEW)
    monkeypatch.undo()

    said = capsys.readouterr().err.replace(f"{folder}/", "")
    skipped = [re.findall("Skipped.*", text) for text in (alone.stderr, said)]
    assert skipped[0] == skipped[1] and len(skipped[0]) == 3
    assert spread.index["id"].to_pylist() == ["m0", "m1", "m1", "m5", "m6", "m7", "m8", "m9", "M3"]
    assert contents(folder / "ray") == contents(folder / "alone")
    other = cached_view(Corpus(folder / "alone"), VIEW)
    assert other.location.uri == alone.stdout.split()[0]
    assert view.read(np.arange(9)).equals(other.read(np.arange(9)))


@pytest.mark.parametrize("name", ["found.csv", "found.parquet"])
def test_workers_write_the_results_that_one_process_writes(project, folder, monkeypatch, name):
    inputs = [folder / "cifs", folder / "more.zip"]
    mofkit.identify(inputs, out=folder / f"alone-{name}")
    forbid(monkeypatch, (files, "_read"), (mofkit.data.outputs, "write_results"), (pa.ipc, "new_file"))
    mofkit.identify(inputs, out=folder / name, ray=True)
    read = pd.read_csv if name.endswith("csv") else pd.read_parquet
    pd.testing.assert_frame_equal(read(folder / name), read(folder / f"alone-{name}"))
    assert not list(folder.glob(".*"))


def test_what_workers_cannot_see_goes_through_the_driver(project, folder, monkeypatch):
    """Under /proc/self/cwd the driver finds the files, and each worker finds its own folder."""
    options = {"cifs": ["cifs", "more.zip"], "identify": False}
    shared = mofkit.prepare(
        cifs=[folder / "cifs", folder / "more.zip"], identify=False, out=folder / "shared"
    )
    mine = Path("/proc/self/cwd")
    monkeypatch.chdir(folder)
    monkeypatch.setattr(Path, "resolve", lambda path: path)
    apart = mofkit.prepare(
        **options | {"cifs": [mine / name for name in options["cifs"]]}, out=mine / "apart"
    )
    assert len(cached_view(apart, VIEW).summary()) == 10
    assert apart.hash == shared.hash
    assert contents(folder / "apart") == contents(folder / "shared")
    assert not (project / "apart").exists()


def test_another_file_of_the_same_name_is_not_taken_for_the_drivers(folder):
    [entries] = sources.gathered(sources.file_entries(folder / "cifs/m0.cif"))
    stamp = Stamp.of(Location.of(folder / "cifs/m0.cif"))
    assert entries.is_visible() and stamp.holds()
    shutil.copy(folder / "cifs/m1.cif", folder / "cifs/m0.cif")
    assert not entries.is_visible() and not stamp.holds()


def test_a_row_that_kills_its_process_costs_only_itself(project, tmp_path):
    def fragile(chunk):
        if {"id": "7", "error": None} in chunk.to_pylist():
            os.kill(os.getpid(), signal.SIGKILL)
        return chunk

    table = pa.table({"id": [*map(str, range(32))], "error": pa.nulls(32, pa.string())})
    (stamp := Location.of(tmp_path / "stamp")).write(b"")
    writers = Writers(Scratch(Location.of(tmp_path), Stamp.of(stamp), False), on_ray=True)
    parts = writers.parts(fragile, records.slices(table, 2), ())
    assert pa.concat_tables(part.read() for part, _ in parts).to_pylist() == [
        row | {"error": CRASHED if row["id"] == "7" else None} for row in table.to_pylist()
    ]


def test_finished_chunks_leave_the_object_store(project, monkeypatch):
    connect()
    import ray

    monkeypatch.setattr("mofkit.runtime.distributed.datasets.CHUNKS_PER_CPU", 1)
    held = ray._private.worker.global_worker.core_worker.get_all_reference_counts
    results = map_chunks(lambda table: table, [pa.table({"id": ["a"]})] * 16, on_ray=True)
    counts = [len(held()) for _ in results]
    assert counts[-1] < counts[3] + 10


def test_the_driver_finishes_an_archive_whose_reader_is_lost(project, folder):
    driver = os.getpid()

    def tables(report):
        for number in range(4):
            if number == 2 and os.getpid() != driver:
                os.kill(os.getpid(), signal.SIGKILL)
            yield pa.table({"number": [number], "by_driver": [os.getpid() == driver]})

    stream = Stream(Stamp.of(Location.of(folder / "more.zip")), tables)
    assert pa.concat_tables(map_chunks(lambda table: table, [stream], on_ray=True)).to_pydict() == {
        "number": [0, 1, 2, 3],
        "by_driver": [False, False, True, True],
    }


def test_after_a_crash_in_the_command_the_next_try_takes_ray(folder):
    script = """
import os, signal, sys, mofkit
from mofkit.runtime.distributed import rows
from mofkit_data import records
records.read_mof = lambda record: os.kill(os.getpid(), signal.SIGKILL)
rows._datasets = lambda: sys.exit("on Ray")
mofkit.prepare(cifs="cifs", out="corpus")
"""
    first, second = (run(sys.executable, "-c", script, cwd=folder, check=False) for _ in range(2))
    assert first.returncode == -signal.SIGKILL
    assert second.stderr.endswith("loses only its own row.\non Ray\n")
    assert not list(folder.glob("corpus/.*.partial"))


def test_a_corpus_inside_its_source_is_not_passed_over(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder / "cifs")
    mofkit.prepare(cifs=".", out="zz", identify=False)
    assert "Skipped 1 file in . that is not a structure: 1 .md." in capsys.readouterr().err


@given(st.lists(st.integers(0, 5)), st.lists(st.integers(0, 25)))
def test_regrouping_keeps_each_row_once_and_in_order(lengths, cuts):
    rows = np.arange(sum(lengths))
    parts = [Part(Location("unread"), part) for part in np.split(rows, np.cumsum(lengths, dtype=int))]
    wanted = [part.tolist() for part in np.split(rows, sorted(cuts))]
    groups = regrouped(parts, map(len, wanted))
    assert [[row for part in group for row in part.rows] for group in groups] == wanted


def test_training_reads_views_without_the_chemistry_libraries():
    script = "import sys, mofkit.data.corpus.cached_view; print(*sys.modules)"
    assert not {"rdkit", "gemmi", "vesin", "scipy", "pymatgen", "ray"} & {
        *run(sys.executable, "-c", script).stdout.split()
    }
