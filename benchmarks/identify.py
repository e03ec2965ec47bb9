"""Identify every CIF of QMOF, CoRE MOF and ToBaCCo, and compare the results with the published ones."""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import numpy as np
from rdkit import Chem

import mofkit
from mofkit.tracking.finding import SHIPPED
from mofkit_data import core_mof
from mofkit_data.chem.mofid import UNKNOWN, MOFid, parse_mofid
from mofkit_data.crystal.bonds import is_metal
from mofkit_data.crystal.cif import read_cif
from mofkit_data.errors import InputError
from mofkit_data.identify import identify
from mofkit_data.identify.net_keys import net_from_edges
from mofkit_data.identify.net_table import read_archive, rewritten_net
from mofkit_data.identify.nets import describe, name_net
from mofkit_data.mof import MOF
from mofkit_data.sources import CifFile, cif_files

Pair = tuple[MOFid, MOFid | None]
"""A published MOFid, and ours."""

# ToBaCCo's template of this name is two cells of stp, which is the net that its MOFs are given.
MISLABELLED = "tpt"
LARGEST_FALL = 0.5
TIMED_CIFS = 20
# Each reads a CIF and finds its building blocks and one net at least. The first file is not timed.
PROGRAMS = {
    "mofkit": """
from mofkit_data.crystal.cif import read_cif
from mofkit_data.identify import identify
def run(path):
    identify(read_cif(open(path).read()))
""",
    "mofstructure": """
from mofstructure.structure import MOFstructure
def run(path):
    mof = MOFstructure(filename=path)
    mof.get_ligands()
    mof.get_topology("single_node")
""",
}
TIMER = """
import sys, time
seconds = []
for path in sys.argv[1:]:
    start = time.process_time()
    run(path)
    seconds.append(time.process_time() - start)
print(seconds[1:])
"""


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def refusal(mof: MOF, part: str) -> str:
    """Why models would not read its `structure` or its `mofid`."""
    try:
        getattr(mof.checked(), part)
    except InputError as error:
        return str(error)
    return ""


def outcome(file: CifFile) -> tuple[MOFid | str, str, str]:
    refused = ""
    try:
        structure = read_cif(file.content)
        refused = refusal(MOF(structure), "structure")
        return identify(structure).mofid, "", refused
    except InputError as error:
        return "", str(error), refused


def identify_all(files: Iterable[CifFile], out: Path) -> dict[str, MOFid | None]:
    """Rows that `out` already holds are kept. Any error but an `InputError` ends the run."""
    if not out.exists():
        out.write_text("id,mofid,error,refusal\n")
    done, slowest = {row["id"] for row in read_rows(out)}, (0.0, "")
    with out.open("a", newline="", buffering=1) as stream:
        writer = csv.writer(stream, lineterminator="\n")
        for file in files:
            if file.id in done:
                continue
            start = time.process_time()
            writer.writerow([file.id, *outcome(file)])
            slowest = max(slowest, (time.process_time() - start, file.id))
    if slowest[1]:
        print(f"{out.stem}: the slowest was {slowest[1]}, at {slowest[0]:.2f} s", file=sys.stderr)
    return {row["id"]: parse_mofid(row["mofid"]) if row["mofid"] else None for row in read_rows(out)}


def paired(rows: list[dict[str, str]], ours: dict[str, MOFid | None]) -> list[Pair]:
    """The rows that have a CIF and a published net."""
    usable = (row for row in rows if row["id"] in ours and row["mofid"][:1] not in ("", "*"))
    pairs = ((parse_mofid(row["mofid"]), ours[row["id"]]) for row in usable)
    return [pair for pair in pairs if pair[0].net != UNKNOWN]


@cache
def linker_skeleton(fragment: str) -> str | None:
    """The heavy atoms and their connections; None for a node."""
    mol = Chem.MolFromSmiles(fragment, sanitize=False)
    numbers = np.array([atom.GetAtomicNum() for atom in mol.GetAtoms()])
    organic = ~is_metal(numbers) & (numbers != 8)
    linked = False
    for bond in mol.GetBonds():
        ends = [bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()]
        linked |= organic[ends].any() and not is_metal(numbers[ends]).any()
        bond.SetBondType(Chem.BondType.SINGLE)
        bond.SetIsAromatic(False)
    for atom in mol.GetAtoms():
        atom.SetFormalCharge(0)
        atom.SetIsAromatic(False)
        atom.SetNoImplicit(True)
        atom.SetNumExplicitHs(0)
    return Chem.MolToSmiles(mol) if linked else None


def same_net(published: MOFid, ours: MOFid) -> bool:
    return published.net == ours.net


def same_linkers(published: MOFid, ours: MOFid) -> bool:
    one, other = (set(map(linker_skeleton, mofid.fragments)) - {None} for mofid in (published, ours))
    return one == other


def same_net_and_catenation(published: MOFid, ours: MOFid) -> bool:
    return published.net == ours.net and published.catenation in (None, ours.catenation)


def agreeing(pairs: list[Pair], same: Callable[[MOFid, MOFid], bool]) -> list[bool]:
    return [ours is not None and same(published, ours) for published, ours in pairs]


def report(check: str, hits: list[bool], released: float) -> float:
    """Prints a row, and gives the points by which it has fallen since 0.4.0."""
    share = 100 * sum(hits) / len(hits)
    print(f"| {check} | {share:.1f}% of {len(hits):,} | {released}% |")
    return round(released - round(share, 1), 1)


def report_target(check: str, measured: str, target: str, met: bool) -> None:
    print(f"| {check} | {measured} | {target} | {'met' if met else 'missed'} |")


def report_tobacco(rows: list[dict[str, str]], ours: dict[str, MOFid | None]) -> None:
    # A fourth letter is ToBaCCo's own.
    named = [(row["net"][:3], mofid.nets if (mofid := ours[row["id"]]) else ()) for row in rows]
    hits = [net in nets for net, nets in named if net != MISLABELLED]
    share = 100 * sum(hits) / len(hits)
    check = f"The net that ToBaCCo built on is one of the two named, without `{MISLABELLED}`"
    report_target(check, f"{share:.1f}% of {len(hits):,}", "98%", share >= 98)
    missed = Counter(f"{net} / {nets[0] if nets else 'error'}" for net, nets in named if net not in nets)
    print(f"ToBaCCo's nets that differ (built on / ours): {dict(missed.most_common())}", file=sys.stderr)


def report_refusals(data: Path, out: Path) -> None:
    print("\n| published | refused as no MOF | read with other protons |\n| --- | --- | --- |")
    for name, file in (("QMOF", "qmof.csv"), ("CoRE MOF", "core.csv")):
        refused = [bool(row["refusal"]) for row in read_rows(out / file)]
        print(f"| {name}'s {len(refused):,} structures | {sum(refused)} | |")
    tables = {"QMOF": "qmof/gaps_mofid.csv", "CoRE MOF": "core/mofids.csv", "hMOF": "hmof/uptakes.csv"}
    for name, table in tables.items():
        texts = (row["mofid"] for row in read_rows(data / table) if row["mofid"][:1] not in ("", "*"))
        mofs = [MOF(given_mofid=parse_mofid(text)) for text in texts]
        refused = [bool(refusal(mof, "mofid")) for mof in mofs]
        print(f"| {name}'s {len(mofs):,} MOFids | {sum(refused)} | {sum(bool(mof.notes) for mof in mofs)} |")


def report_band_gaps(rows: list[dict[str, str]], ours: dict[str, MOFid | None]) -> None:
    """Of the shipped MOFid model, which was trained on published MOFids, on its test rows."""
    model = mofkit.load(SHIPPED / "qmof-bandgap/2-mofid")
    found = [row for row in rows if ours[row["id"]]]
    gaps = np.array([float(row["band_gap"]) for row in found])
    published, from_cif = (
        np.abs(model.predict(mofids)["band_gap"].to_numpy() - gaps).mean()
        for mofids in ([row["mofid"] for row in found], [str(ours[row["id"]]) for row in found])
    )
    measured = f"{from_cif:.3f} against {published:.3f} eV, on {len(found)} of {len(rows)}"
    print(f"| Test MAE from the CIF, against from the published MOFid | {measured} | 0.225 against 0.223 |")


def report_speed(files: list[CifFile], peer: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{file.id}.cif") for file in files]
        for path, file in zip(paths, files, strict=True):
            path.write_bytes(file.content)
        seconds = []
        for python, program in zip((sys.executable, peer), PROGRAMS.values(), strict=True):
            command = [str(python), "-c", program + TIMER, *map(str, paths)]
            threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
            run = subprocess.run(
                command, cwd=folder, env=os.environ | threads, text=True, capture_output=True
            )
            if run.returncode:
                sys.exit(run.stderr)
            seconds.append(np.mean(json.loads(run.stdout.splitlines()[-1])))
    ours, theirs = seconds
    measured = f"{ours * 1000:.0f} ms against {theirs * 1000:.0f} ms: {theirs / ours:.0f} times"
    print(f"| Time per QMOF CIF, beside mofstructure | {measured} | 60 times |")


def disagreements(name: str, pairs: list[Pair]) -> str:
    wrong = [
        (one.net, other.net if other else "no MOF")
        for one, other in pairs
        if not other or one.net != other.net
    ]
    periodicity = {net: facts.periodicity for pair in wrong for net in pair if (facts := describe(net))}
    flat = sum(periodicity.get(one) == 2 and periodicity.get(other) == 3 for one, other in wrong)
    commonest = ", ".join(f"{one} / {other} {n}" for (one, other), n in Counter(wrong).most_common(8))
    return (
        f"{name}: {len(wrong)} nets differ; in {flat} the published one is a layer and ours a 3D net. "
        f"Commonest (published / ours): {commonest}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, required=True, help="keeps the results; a rerun resumes from it")
    parser.add_argument("--mofstructure", type=Path, metavar="PYTHON", help="a Python that has mofstructure")
    options = parser.parse_args()
    data, out = options.data, options.out
    os.nice(10)
    out.mkdir(parents=True, exist_ok=True)

    qmof = identify_all(cif_files(data / "qmof/structures.tar.xz"), out / "qmof.csv")
    core = identify_all(cif_files(core_mof.archive()), out / "core.csv")
    tobacco = identify_all(cif_files(data / "tobacco/structures.tar.xz"), out / "tobacco.csv")
    qmof_rows = read_rows(data / "qmof/gaps_mofid.csv")
    qmof_pairs, core_pairs = paired(qmof_rows, qmof), paired(read_rows(data / "core/mofids.csv"), core)
    other_pairs = []
    for name, folder in (("hmof", data / "hmof/cifs"), ("cifs", data / "cifs")):
        ours = identify_all(cif_files(folder), out / f"{name}.csv")
        other_pairs += paired(read_rows(folder / "mofids.csv"), ours)
    test_rows = [row for row in qmof_rows if row["split1"] == "test"]
    test_pairs = paired(test_rows, qmof)

    rng = np.random.default_rng(0)
    nets = read_archive(data / "nets/RCSRnets-2019-06-01.arc.xz")
    renamed = [name_net(net_from_edges(rewritten_net(edges, rng))) == name for name, edges in nets.items()]
    checks = [
        ("Same net as published, QMOF", agreeing(qmof_pairs, same_net), 90.8),
        ("... its `test` rows alone", agreeing(test_pairs, same_net), 90.8),
        ("Same linkers (atoms and connectivity), QMOF", agreeing(qmof_pairs, same_linkers), 98.3),
        (
            "Same net and catenation, `hmof/cifs` and `cifs`",
            agreeing(other_pairs, same_net_and_catenation),
            99.0,
        ),
        ("Same net, CoRE MOF, where one is published", agreeing(core_pairs, same_net), 83.9),
        ("Building blocks found, QMOF", [mofid is not None for mofid in qmof.values()], 98.4),
        ("Building blocks found, CoRE MOF", [mofid is not None for mofid in core.values()], 99.2),
        ("A net is named, CoRE MOF", [bool(mofid and mofid.net != UNKNOWN) for mofid in core.values()], 59.4),
        ("Same whole MOFid, QMOF", agreeing(qmof_pairs, MOFid.__eq__), 69.9),
        ("RCSR nets named in another cell and numbering", renamed, 100.0),
    ]
    print("| check | measured | in 0.4.0 |\n| --- | --- | --- |")
    fall = max(report(*check) for check in checks)
    report_band_gaps(test_rows, qmof)
    if options.mofstructure:
        chosen = set(random.Random(0).sample([row["id"] for row in qmof_rows], TIMED_CIFS + 1))
        files = [file for file in cif_files(data / "qmof/structures.tar.xz") if file.id in chosen]
        report_speed(files, options.mofstructure.absolute())
    print("\n| check | measured | target | |\n| --- | --- | --- | --- |")
    report_tobacco(read_rows(data / "tobacco/labels.csv"), tobacco)
    report_target("The largest fall of a share above", f"{fall:.1f} points", "0.5", fall <= LARGEST_FALL)
    report_refusals(data, out)
    print("", disagreements("QMOF", qmof_pairs), disagreements("CoRE MOF", core_pairs), sep="\n")


if __name__ == "__main__":
    main()
