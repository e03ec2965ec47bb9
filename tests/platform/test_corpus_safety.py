"""A corpus that is replaced, interrupted or read-only never loses or mixes rows."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import mofkit
from benchmarks.rigs.running import ONE_THREAD
from mofkit.data.corpus import viewing, writing
from mofkit.data.corpus.cached_view import cached_view
from mofkit.data.corpus.parsing import parse
from mofkit.data.corpus.preparing import open_corpus
from mofkit.data.corpus.store import Corpus
from mofkit.runtime.distributed.rows import CRASHED
from mofkit.runtime.storage import Location
from mofkit_data.crystal.structure import Structure
from mofkit_data.errors import InputError
from mofkit_data.records import RECORD, read_mof, structure_record
from mofkit_data.view_spec import ViewSpec
from mofkit_data.views.tokens import Tokens

TOKENS = ViewSpec("tokens")
OLD, NEW = [1, 2, 3, 4, 5], [9, 8, 7]
NOBODY = 65534


def chain_mofids(lengths):
    return [f"[Zn].[O-]{'C' * length}[O-]&&pcu.cat0" for length in lengths]


def write(out, chains):
    """A corpus of two rows in each shard. A row's id, label and linker all tell the length of its chain."""
    ids = [str(length) for length in chains]
    mofids = chain_mofids(chains)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writing, "SHARD_ROWS", 2)
        write_records(out, pa.table({"id": ids, "mofid": mofids}), pa.table({"id": ids, "chain": ids}))


def write_records(out, records, labels):
    parsed = parse(records, identify=False).append_column("row", [range(len(records))])
    writing.write_corpus(
        Location.of(out), lambda writers: [writers.scratch.save(parsed, ())[0]], labels, overwrite=True
    )


def chains(corpus):
    """The chains' lengths, on which every file must agree."""
    records = pa.concat_tables(corpus.records())
    lengths = [mofid.split()[0].count("C") for mofid in records["mofid"].to_pylist()]
    for column in (corpus.index["id"], corpus.labels["chain"]):
        assert [*map(int, column.to_pylist())] == lengths
    return lengths


def viewed(corpus):
    rows = cached_view(corpus, TOKENS).read(np.arange(len(corpus)))
    return [tokens and tokens.count("C") for tokens in rows["tokens"].to_pylist()]


def stop_at_each_step(out, stride=1, rewrite=lambda out: write(out, NEW), new=NEW):
    """Kills the rewriting before each change that it makes in turn, and looks at what is left."""
    seen = []
    for steps in count(0, stride):
        if seen[-1:] != [OLD]:
            write(out, OLD)
        changes = count()

        def mortal(change, steps=steps, changes=changes):
            def until_killed(location, *arguments, **keywords):
                if ".lock" not in location.uri and next(changes) >= steps:
                    raise KeyboardInterrupt
                return change(location, *arguments, **keywords)

            return until_killed

        with pytest.MonkeyPatch.context() as patch:
            for name in ("write", "remove"):
                patch.setattr(Location, name, mortal(getattr(Location, name)))
            try:
                rewrite(out)
                break
            except KeyboardInterrupt:
                seen.append(chains(Corpus(out)))
    assert seen == [OLD] * seen.count(OLD) + [new] * seen.count(new)
    assert min(seen.count(OLD), seen.count(new)) > 5 // stride
    assert chains(corpus := Corpus(out)) == new
    assert Location.of(f"{out}/shards").names() == [f"{n:05}.parquet" for n in range(len(corpus.shard_rows))]
    assert not any(Location.of(f"{out}/.staging/{name}/index.parquet").exists() for name in "ab")


@pytest.fixture
def in_process(monkeypatch):
    """Views are computed here, without Ray."""
    monkeypatch.setattr(viewing, "needs_ray", lambda *_: False)
    monkeypatch.setattr(viewing, "map_chunks", lambda function, chunks, *_: map(function, chunks))


def test_an_interrupted_overwrite_leaves_the_old_corpus_or_the_new(tmp_path):
    stop_at_each_step(tmp_path)


def test_a_second_prepare_is_refused_while_the_first_writes(tmp_path, monkeypatch):
    def second(*_):
        with pytest.raises(InputError, match="already running"):
            write(tmp_path, NEW)
        raise KeyboardInterrupt

    write(tmp_path, OLD)
    monkeypatch.setattr(writing, "structure_groups", second)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, NEW)
    assert chains(Corpus(tmp_path)) == OLD
    assert not list(tmp_path.glob(".staging/*"))


def test_an_open_corpus_never_gives_the_rows_that_replaced_it(tmp_path, in_process):
    write(tmp_path, OLD)
    corpus = Corpus(tmp_path)
    next(records := corpus.records())
    write(tmp_path, OLD)
    assert next(records)["id"].to_pylist() == ["3", "4"]
    write(tmp_path, OLD[::-1])
    for read in (lambda: next(records), lambda: corpus.index, lambda: corpus.labels, lambda: viewed(corpus)):
        with pytest.raises(InputError, match="replaced or deleted while in use"):
            read()


def test_a_run_keeps_its_views_through_one_overwrite_and_is_told_of_a_second(tmp_path, in_process):
    write(tmp_path, OLD)
    running = Corpus(tmp_path)
    assert viewed(running) == OLD
    write(tmp_path, OLD[::-1])
    assert viewed(Corpus(tmp_path)) == OLD[::-1]
    assert viewed(running) == OLD
    write(tmp_path, NEW)
    with pytest.raises(InputError, match="while in use"):
        viewed(running)


@pytest.mark.parametrize("fault", [MemoryError, ImportError])
def test_a_fault_of_the_machine_is_not_cached(tmp_path, in_process, monkeypatch, fault):
    def fail(*_):
        raise fault

    write(tmp_path, OLD)
    with monkeypatch.context() as patch, pytest.raises(fault):
        patch.setattr(Tokens, "compute", fail)
        viewed(Corpus(tmp_path))
    assert viewed(Corpus(tmp_path)) == OLD


@pytest.mark.parametrize("crash", [True, False])
def test_only_rows_that_failed_by_accident_are_tried_again(tmp_path, in_process, monkeypatch, crash):
    compute, asked = Tokens.compute, []

    def unreliable(view, mof):
        asked.append(length := str(mof.mofid).split()[0].count("C"))
        if length == 1:
            raise InputError("it is no MOF")
        if length in (2, 3) and asked.count(length) == 1:
            raise InputError(CRASHED) if crash else RuntimeError("std::bad_alloc")
        return compute(view, mof)

    write(tmp_path, OLD)
    monkeypatch.setattr(Tokens, "compute", unreliable)
    assert viewed(Corpus(tmp_path)) == [None, None, None, 4, 5]
    assert viewed(Corpus(tmp_path)) == viewed(Corpus(tmp_path)) == [None, 2, 3, 4, 5]
    assert asked == [*OLD, 2, 3]


def test_the_views_of_older_releases_are_not_trusted(tmp_path, in_process):
    write(tmp_path, OLD)
    poisoned = Location.of(tmp_path / "views" / TOKENS.key)
    (poisoned / "manifest.json").write_json({"settings": {}, "bytes_per_row": 1})
    for number in range(3):
        rows = pa.Table.from_pylist([{"error": "MemoryError()"}] * 2, TOKENS.schema)
        (poisoned / f"{number:05}.parquet").write_table(rows)
    assert viewed(Corpus(tmp_path)) == OLD


@contextmanager
def read_only(folder):
    """Root may write anywhere, so it becomes another user."""
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


def test_a_read_only_corpus_keeps_its_views_with_the_runs(in_process, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        (home := Path(scratch)).chmod(0o777)
        write(home / "corpus", OLD)
        TOKENS(next(Corpus(home / "corpus").records()))  # Imports all, while it can be read.
        with read_only(home / "corpus"):
            assert viewed(open_corpus(f"{home}/corpus", f"{home}/runs")) == OLD
            monkeypatch.delattr(Tokens, "compute")
            assert viewed(open_corpus(f"{home}/corpus", f"{home}/runs")) == OLD
        assert not (home / "corpus/views").exists()


def test_doubts_listed_bonds_and_charges_survive_and_tell_corpora_apart(tmp_path):
    bonds, hashes = np.array([[0, 1, 0, 0, 0]]), set()
    facts = {}
    for more in ({}, {"listed_bonds": bonds}, {"doubts": ("odd",)}, {"charges": np.array([0.9, -0.9])}):
        facts |= more
        structure = Structure(np.eye(3) * 9, np.array([[0, 0, 0], [0.2, 0, 0]]), np.array([30, 8]), **facts)
        records = pa.Table.from_pylist([{"id": "a"} | structure_record(structure)], RECORD)
        write_records(tmp_path, records, pa.table({"id": ["a"]}))
        hashes.add(Corpus(tmp_path).hash)
    stored = read_mof(next(Corpus(tmp_path).records()).to_pylist()[0]).structure
    assert (stored.doubts, stored.listed_bonds.tolist(), len(hashes)) == (("odd",), bonds.tolist(), 4)
    assert stored.charges.tolist() == [0.9, -0.9]


def test_a_run_whose_corpus_is_overwritten_scores_the_rows_that_it_began_with(
    moformer, corpus, tmp_path, monkeypatch
):
    from mofkit.training.session import Session

    def overwrite_and_train(*arguments):
        write(copy, NEW)
        assert viewed(Corpus(copy)) == NEW
        return train(*arguments)

    copy, train = shutil.copytree(corpus, tmp_path / "corpus"), Session.train
    monkeypatch.setattr(Session, "train", overwrite_and_train)
    trained = mofkit.finetune(
        corpus=copy, target="density", model="moformer", name="overwritten", **ONE_THREAD
    )
    assert trained.scores["density/mae"] == pytest.approx(moformer.scores["density/mae"])
    assert chains(Corpus(copy)) == NEW
