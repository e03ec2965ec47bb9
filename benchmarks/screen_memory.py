"""Screen a million candidates through Ray Data, and watch the memory of all processes.

python -m benchmarks.screen_memory [--candidates N]
"""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow.parquet as pq
import ray

import mofkit
from benchmarks import workspace
from mofkit_data.elements import symbol

METALS = [symbol(number) for number in (12, 13, 20, *range(21, 31), 39, 40, 48, 49, 57, 63, 64)]
FORMS = ["[{0}]", "[{0}][{0}]", "[{0}][O]([{0}])[{0}]", "[{0}][O]([{0}])([{0}])[{0}]", "[{0}].[OH]"]
NODES = [form.format(metal) for metal in METALS for form in FORMS]
MOST_GROWTH = 1.15


def topology_model(data: Path) -> str:
    """Both models are quick to train and to run, as their accuracy is not what is measured."""
    corpus = workspace.corpus("nets-published", table=data / "qmof/gaps_mofid.csv")
    options = {"target": "net", "rare_class": 200, "model": "fingerprint-xgb", "preset": "tiny"}
    return mofkit.finetune(corpus=corpus, name="net-trees", **options).model


def uptake_model(data: Path) -> str:
    rows = pd.read_csv(data / "hmof/uptakes.csv")
    rows[(rows.index % 8 == 0) | rows["mofid"].str.contains("&&dia")].to_csv("hmof-part.csv", index=False)
    corpus = workspace.corpus("hmof-part", table="hmof-part.csv")
    return mofkit.finetune(
        corpus=corpus,
        target=["CO2_2.5", "CO2_0.1"],
        unit="mol/kg",
        minimum=0,
        split_column="split1",
        model="fingerprint-xgb",
        preset="tiny",
        name="co2-trees",
    ).model


def memory_of(process: psutil.Process) -> tuple[float, dict[int, float]]:
    """The megabytes of a process and its descendants, shared pages once; and their CPU seconds."""
    total, seconds = 0, {}
    with suppress(psutil.Error):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):
                total += member.memory_full_info().pss
                seconds[member.pid] = sum(member.cpu_times()[:2])
    return total / 1e6, seconds


def main() -> None:
    parser = workspace.parser(__doc__)
    parser.add_argument("--candidates", type=int, default=1_000_000)
    options = workspace.enter(parser)
    model, topology = uptake_model(options.data), topology_model(options.data)
    ray.shutdown()
    mofids = pd.read_csv(options.data / "hmof/uptakes.csv")["mofid"]
    fragments = mofids.str.partition("&&")[0].str.split(".").explode().value_counts().index
    linkers = [text for text in fragments if "C(=O)[O-]" in text][: -(-options.candidates // len(NODES))]
    Path("nodes.txt").write_text("\n".join(NODES))
    Path("linkers.txt").write_text("\n".join(linkers))

    command = [sys.executable, "-m", "mofkit", "screen", "--nodes", "nodes.txt", "--linkers", "linkers.txt"]
    command += ["--model", model, "--property", "CO2_2.5", "--minus", "CO2_0.1", "--top", "2"]
    command += ["--topology", topology, "--ray", "--out", "screened.parquet", "--plot", "screened.png"]
    megabytes, seconds = [], {}
    with subprocess.Popen(command) as screening:
        while screening.poll() is None:
            now, used = memory_of(psutil.Process(screening.pid))
            megabytes.append(now)
            seconds |= used
            time.sleep(5)
    if screening.returncode:
        sys.exit(screening.returncode)

    checks = workspace.Checks()
    done = pq.read_table("screened.parquet", columns=["error"])["error"].null_count
    checks.judge("candidates screened", f"{done:,}", f"{options.candidates:,}", done >= options.candidates)
    checks.show("CPU seconds", f"{sum(seconds.values()):.0f}")
    peaks = [part.max() for part in np.array_split(megabytes, 4)]
    checks.show("peak MB in each quarter of the run", ", ".join(f"{peak:,.0f}" for peak in peaks))
    growth = max(peaks[2:]) / max(peaks[:2])
    checks.judge("second half over first", f"{growth:.2f}", f"at most {MOST_GROWTH}", growth <= MOST_GROWTH)
    checks.exit()


if __name__ == "__main__":
    main()
