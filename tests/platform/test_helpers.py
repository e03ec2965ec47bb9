"""Large inputs on all cores, and small requests together."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import psutil
import pyarrow as pa
import pytest

from mofkit.inference.batching import Batching
from mofkit.runtime.distributed import allowance, helpers
from mofkit_data.errors import InputError

ROWS = 1_000


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(allowance, "own_cpus", lambda: 2)


def endless():
    return (pa.table({"number": range(start, start + ROWS)}) for start in count(0, ROWS))


def with_process(rows):
    time.sleep(0.02)
    return rows.append_column("process", [[os.getpid()] * len(rows)])


def test_helpers_share_a_large_input_in_order_and_end_with_it():
    results = helpers.map_tables(lambda rows: with_process(rows), endless())
    for given, result in islice(zip(endless(), results, strict=True), 1_000):
        assert result["number"].equals(given["number"])
        if others := set(result["process"].to_pylist()) - {os.getpid()}:
            break
    results.close()
    assert len(others) == 1
    assert not psutil.pid_exists(others.pop())


def test_few_rows_get_a_helper_once_they_prove_slow(monkeypatch):
    monkeypatch.setattr(helpers.time, "thread_time", count(0, 3).__next__)
    results = helpers.map_tables(with_process, [pa.table({"number": [1]})] * 20)
    before = set(psutil.Process().children())
    next(results)
    assert set(psutil.Process().children()) == before
    next(results)
    assert len(set(psutil.Process().children()) - before) == 1
    assert len(list(results)) == 18


def test_a_small_input_stays_in_this_process():
    results = pa.concat_tables(helpers.map_tables(with_process, islice(endless(), 3)))
    assert set(results["process"].to_pylist()) == {os.getpid()}


def test_the_rows_of_a_helper_that_dies_are_done_here(tmp_path):
    here, died = os.getpid(), tmp_path / "died"

    def fatal(rows):
        if os.getpid() != here and len(rows) > 1:
            died.touch()
            os._exit(1)
        time.sleep(0.02)
        return rows

    since = 0
    for given, result in islice(zip(endless(), helpers.map_tables(fatal, endless()), strict=True), 1_000):
        assert result.equals(given)
        if (since := since + died.exists()) > 5:
            break
    assert died.exists()


def test_a_script_without_a_main_guard_runs_once(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import os, time, itertools, pyarrow as pa\n"
        "from mofkit.runtime.distributed import allowance, helpers\n"
        "allowance.own_cpus = lambda: 2\n"
        "with open('runs', 'a') as runs: runs.write('run')\n"
        "def process(rows): time.sleep(0.02); return pa.table({'id': [os.getpid()] * len(rows)})\n"
        "tables = helpers.map_tables(process, itertools.repeat(pa.table({'id': range(256)}), 3_000))\n"
        "assert any(table['id'][0].as_py() != os.getpid() for table in tables)\n"
    )
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr, (tmp_path / "runs").read_text()) == (0, "", "run")


def test_requests_at_one_time_get_their_own_rows_from_fewer_calls():
    calls = []

    def slow(rows):
        calls.append(len(rows))
        time.sleep(0.05)
        return rows.select(["id"])

    requests = [
        pa.table({"id": [n] * (1 + n % 3), ("mofid", "cif")[n % 2]: ["x"] * (1 + n % 3)}) for n in range(24)
    ]
    with ThreadPoolExecutor(8) as clients:
        answers = list(clients.map(Batching(slow), requests))
    assert answers == [request.select(["id"]) for request in requests]
    assert len(calls) < len(requests)
    assert sum(calls) == sum(map(len, requests))


def test_a_failed_batch_leaves_no_request_waiting():
    def failing(rows):
        time.sleep(0.02)
        raise InputError("no")

    batching = Batching(failing)
    with ThreadPoolExecutor(4) as clients:
        calls = [clients.submit(batching, pa.table({"id": [n]})) for n in range(8)]
    assert all(isinstance(call.exception(), InputError) for call in calls)
    assert not batching.waiting


def test_clients_that_keep_asking_are_answered_together_and_a_lone_one_at_once(monkeypatch):
    monkeypatch.setattr("mofkit.inference.batching._LONGEST_WAIT", 10)
    monkeypatch.setattr("mofkit.inference.batching._PATIENCE", 10**9)
    calls, row = [], pa.table({"id": [0]})
    batching = Batching(lambda rows: calls.append(len(rows)) or rows)
    assert [batching(row), batching(row)] == [row, row]
    batching.expected = 4
    with ThreadPoolExecutor(4) as clients:
        list(clients.map(lambda _: [batching(row) for _ in range(3)], range(4)))
    assert calls == [1, 1, 4, 4, 4]
