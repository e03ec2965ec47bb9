"""The CPU time of a small `prepare`, and the driver's share of the CPU time on a folder of hMOF's CIFs."""

import tempfile
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from benchmarks import workspace
from benchmarks.overhead import measuring
from mofkit_data.sources import cif_files

SMALL_ROWS, SMALL_SHARE, DRIVER_SHARE = 200, 0.25, 0.03
WARM_UP_ROWS = 200
VIEW = """
from mofkit.data.corpus.cached_view import cached_view
from mofkit.data.corpus.store import Corpus
from mofkit.runtime.distributed.connection import connect
from mofkit_data.view_spec import ViewSpec
connect()
cached_view(Corpus("unidentified"), ViewSpec("bond_graph"))
"""
# In this order: the view is of the first corpus.
WORK = {
    "`prepare --no-identify`": [
        "-m",
        "mofkit",
        "prepare",
        "--cifs",
        "../cifs",
        "--no-identify",
        "--out",
        "unidentified",
    ],
    "the view of `bondnet`": ["-c", VIEW],
    "`predict --ray`": ["-m", "mofkit", "predict", "qmof-bandgap", "../cifs", "--ray", "--out", "gaps.csv"],
    "`prepare`": ["-m", "mofkit", "prepare", "--cifs", "../cifs", "--out", "identified"],
}


def write_cifs(data: Path, count: int, folder: Path) -> None:
    folder.mkdir()
    archives = sorted(data.glob("hmof/structures/*.tar.xz"))
    for file in islice(chain.from_iterable(map(cif_files, archives)), count):
        (folder / f"{file.id}.cif").write_bytes(file.content)


def share(cost: measuring.Cost) -> str:
    seconds = f"{cost.driver_seconds:.1f} of {cost.cpu_seconds:.0f} s"
    return f"{cost.driver_seconds / cost.cpu_seconds:.1%} ({seconds})"


def main() -> None:
    parser = measuring.parser(__doc__)
    parser.add_argument("--rows", type=int, default=20_000, help="the number of CIFs")
    parser.add_argument(
        "--compared", type=int, default=len(WORK), help="how many shares the release runs too"
    )
    options = parser.parse_args()
    checks = workspace.Checks()
    with tempfile.TemporaryDirectory() as name:
        now, release = measuring.trees(options.release, scratch := Path(name))
        pd.read_csv(options.data / "qmof/gaps_mofid.csv", nrows=SMALL_ROWS).to_csv(
            scratch / "few.csv", index=False
        )
        new, old = (
            tree.mofkit("prepare", "--table=../few.csv", "--out=few").cpu_seconds for tree in (now, release)
        )
        measured = f"{new:.1f} s against {old:.1f} s: {new / old:.0%}"
        checks.judge(
            f"CPU time of `prepare` of {SMALL_ROWS} MOFids",
            measured,
            f"at most {SMALL_SHARE:.0%}",
            new <= SMALL_SHARE * old,
        )

        write_cifs(options.data, options.rows, scratch / "cifs")
        write_cifs(options.data, WARM_UP_ROWS, some := scratch / "some")
        now.warm_up("prepare", "--cifs", some, "--out=some")
        now.warm_up("predict", "qmof-bandgap", some)
        for number, (work, arguments) in enumerate(WORK.items()):
            cost = now.python(*arguments)
            before = f"; the release {share(release.python(*arguments))}" if number < options.compared else ""
            met = cost.driver_seconds <= DRIVER_SHARE * cost.cpu_seconds
            checks.judge(
                f"The driver's share of {work}, {options.rows:,} CIFs",
                share(cost) + before,
                f"at most {DRIVER_SHARE:.0%}",
                met,
            )
    checks.exit()


if __name__ == "__main__":
    main()
