"""The rounds on one corpus and target, as MLflow runs under a run that charts their progress."""

import hashlib
from collections.abc import Mapping

import pyarrow as pa

from mofkit.config.options import Suggest
from mofkit.data.corpus.store import Corpus, views_of
from mofkit.runtime import project
from mofkit.tracking.run import Run
from mofkit_data.io.results import csv_bytes

PICKS = "suggested.csv"


def record_round(
    corpus: Corpus, target: str, options: Suggest, figures: Mapping[str, float], picks: pa.Table
) -> int:
    """Returns the round's number. A campaign goes on through the updates of its corpus."""
    goal = "lowest" if options.lowest else "highest"
    key = hashlib.sha256(f"{views_of(corpus.manifest)} {goal} {target}".encode()).hexdigest()[:16]
    file = project.storage() / ".campaigns" / f"{key}.json"
    stored = file.read_json() if file.exists() else {}
    aim = {"corpus": options.corpus, "target": target, "goal": goal}
    campaign = Run.open(stored.get("run"), f"suggest {target}", aim)
    number = stored["rounds"] + 1 if stored.get("run") == campaign.id else 1
    file.write_json({"run": campaign.id, "rounds": number})
    settings = {name: getattr(options, name) for name in ("count", "where", "skip", "features", "seed")}
    run = campaign.child(f"round {number}", aim | settings | {"corpus_hash": corpus.hash})
    with campaign.active(), run.active():
        for one in (campaign, run):
            one.log(figures, number)
        run.store.log_text(run.id, csv_bytes(picks).decode(), PICKS)
    return number
