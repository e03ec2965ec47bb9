"""Prepare QMOF, CoRE MOF, hMOF and ToBaCCo as one corpus, `public-all`, on two Ray nodes."""

from pathlib import Path

from benchmarks import workspace
from benchmarks.few_label_tasks import HMOF_CIFS, TOBACCO_CIFS
from benchmarks.rigs.nodes import two_nodes
from benchmarks.scale import measured
from mofkit.data.corpus.store import Corpus

NAME = "public-all"


def sources(data: Path) -> list[Path | str]:
    return [data / workspace.QMOF_CIFS, "core-mof", *sorted(data.glob(HMOF_CIFS)), data / TOBACCO_CIFS]


if __name__ == "__main__":
    cifs = sources(workspace.enter(workspace.parser(__doc__)).data)
    with two_nodes(Path.cwd()) as cluster:
        seconds, peak = measured(cluster, "prepare", "--cifs", *cifs, f"--out={NAME}", "--overwrite")
    counts = Corpus(NAME).manifest
    print(
        *(f"{name}: {counts[name]:,}" for name in ("rows", "with_mofid", "duplicates", "rejected")), sep="\n"
    )
    size = sum(file.stat().st_size for file in Path(NAME).rglob("*"))
    print(f"{seconds / 60:.1f} minutes, a peak of {peak / 2**30:.1f} GiB, {size / 2**20:,.0f} MiB on disk")
