"""Train the rows of the MOFormer paper's tables, and write them into docs/accuracy.md.

A finished run is never repeated, and an interrupted one resumes. The figures of each run are kept in
reproduced.json, so that the runs can be shared out among machines.
"""

import json
import re
from pathlib import Path
from typing import Any

import mofkit
from benchmarks import public_corpus, workspace
from benchmarks.paper.runs import TWINS, Run, planned
from benchmarks.paper.tables import FIGURES, Record, compare_with_paper, write_tables
from mofkit.tracking.client import client

RECORD = Path(__file__).with_name("reproduced.json")
PRETRAINING = {"family_rows": 200, "validation_share": 0.01, "threads": 1, "memory_mb": 8_192}


def finished(name: str) -> Any:
    versions = client().search_model_versions(f"name = '{name}'", order_by=["version_number DESC"])
    return client().get_run(versions[0].run_id).data if versions else None


def pretrained_twins(data: Path) -> str:
    if not finished(TWINS):
        corpus = workspace.corpus(public_corpus.NAME, cifs=public_corpus.sources(data))
        mofkit.pretrain(corpus=corpus, name=TWINS, set=PRETRAINING)
    return TWINS


def train(run: Run, data: Path, twins: str | None) -> None:
    keywords = run.keywords(data)
    if keywords.get("pretrained") == TWINS:
        keywords["pretrained"] = twins or pretrained_twins(data)
    mofkit.finetune(**keywords)


def updated_record() -> Record:
    """The committed figures, with those of this project's runs in their place."""
    record = json.loads(RECORD.read_text())
    for name in {run.name for run in planned()}:
        if run := finished(name):
            figures = {key: round(value, 4) for key, value in run.metrics.items() if key in FIGURES}
            record[name] = figures | {"gpu": run.tags["mofkit.gpu"] == "True"}
    lines = (f" {json.dumps(name)}: {json.dumps(record[name], sort_keys=True)}" for name in sorted(record))
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    write_tables(record)
    return record


def main() -> None:
    parser = workspace.parser(__doc__)
    parser.add_argument("--only", default="", help="train only the runs whose names match this pattern")
    parser.add_argument(
        "--missing", action="store_true", help=f"train only the runs that {RECORD.name} lacks"
    )
    parser.add_argument("--twins", help="start the pretrained rows from this model, such as mofkit-twins")
    options = workspace.enter(parser)
    if options.only == TWINS:
        pretrained_twins(options.data)
        return
    record = updated_record()
    for run in planned():
        is_known = (options.missing and run.name in record) or finished(run.name)
        if re.search(options.only, run.name) and not is_known:
            train(run, options.data, options.twins)
            record = updated_record()
    compare_with_paper(record, checks := workspace.Checks())
    checks.exit()


if __name__ == "__main__":
    main()
