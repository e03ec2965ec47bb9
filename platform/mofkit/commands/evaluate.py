"""`mofkit evaluate`"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import pyarrow as pa

from mofkit.commands.files import check_files, page_file
from mofkit.config.options import Evaluate
from mofkit.data.corpus.preparing import open_corpus
from mofkit.data.corpus.store import Corpus
from mofkit.data.labels.columns import evaluation_column
from mofkit.data.labels.matching import matched_labels
from mofkit.data.labels.scaling import Target
from mofkit.data.labels.splits import marked_parts
from mofkit.inference.evaluation import Evaluation, with_labels
from mofkit.inference.held_out import predict_rows, seen_in_training
from mofkit.inference.predictor import Predictor
from mofkit.inference.scores import LABELS, Scores, all_scores, domain_scores, part_scores
from mofkit.inference.summary import say_scores
from mofkit.runtime.console import counted, say
from mofkit.tracking.finding import find
from mofkit_data.errors import InputError
from mofkit_data.io.table import find_column

SUBSETS = {
    "not in training": "/without_copies",
    "all": "",
    "in domain": "/inside_domain",
    "out of domain": "/outside_domain",
}


def run(options: Evaluate) -> Iterator[pa.Table]:
    check_files(options)
    page = page_file(options.report, "report") if options.report else None
    found = find(options.model)
    predictor = found.predictor()
    predictor.schema  # noqa: B018  # Encoders that predict nothing are refused.
    corpus = open_corpus(options.corpus, None)
    targets, labels = matched_labels(corpus, predictor.bundle.targets, options.target)
    wanted = ~np.isnan(labels).all(1) & _test_rows(corpus, options.split_column)
    if not wanted.any():
        raise InputError(f"no {'test ' * bool(options.split_column)}row has a label for {targets[0].name}")
    results = predict_rows(predictor, corpus, wanted, predictor.typed_constants(options.feature), options.ray)
    worked = np.asarray(results["error"].is_null())
    rows = np.flatnonzero(wanted)[worked]
    has_labels = ~np.isnan(labels[rows]).all(0)
    targets, labels = [*compress(targets, has_labels)], labels[rows][:, has_labels]
    table = with_labels(results.filter(worked), targets, labels, corpus.index["group"].take(rows))
    scores = all_scores(table, targets)

    stored = found.evaluations()[0]
    if stored.training is None:
        seen, overlap = np.zeros(len(rows), bool), _unknown_overlap(predictor, corpus)
    else:
        seen = seen_in_training(corpus, stored.training)[rows]
        scores |= _scores_without(seen, table, targets, labels)
        overlap = _overlap(predictor.name, seen)
    # Training rows would flatter the model, so where there are others, those alone are printed.
    is_mixed = bool(seen.any() and not seen.all())
    judged = table.filter(~seen) if is_mixed else table
    by_domain = domain_scores(judged, targets)
    say(overlap + " The scores below leave them out." * is_mixed)
    say_scores((all_scores(judged, targets) if is_mixed else scores) | by_domain, targets)
    scores |= by_domain
    if page:
        table = table.append_column("mofid", corpus.index["mofid"].take(rows))
        lead = f"On {counted(len(rows), 'labelled row')} of {Path(options.corpus).name}. {overlap}"
        if is_mixed:
            table, lead = table.filter(~seen), f"{lead} The plots leave them out."
        _write_report(page, predictor, targets, table, scores, stored, lead)
    yield _score_table(scores, targets)


def _test_rows(corpus: Corpus, column: str | None) -> np.ndarray:
    if not column:
        return np.ones(len(corpus), bool)
    return marked_parts(corpus.labels[find_column(corpus.labels.column_names[1:], column)]) == "test"


def _scores_without(
    seen: np.ndarray, table: pa.Table, targets: Sequence[Target], labels: np.ndarray
) -> Scores:
    scores: Scores = {}
    for target, own in zip(targets, labels.T, strict=True):
        if count := np.count_nonzero(seen & ~np.isnan(own)):
            scores[f"{target.name}/copies"] = float(count)
            scores |= part_scores(table.filter(~seen), target, targets, "without_copies")
    return scores


def _overlap(model: str, seen: np.ndarray) -> str:
    if not seen.any():
        return f"None of these MOFs was among the training rows of {model}."
    return (
        f"{seen.sum():,} of these {counted(len(seen), 'row')} were among the training rows of {model}, "
        "or are copies of such rows."
    ) + " So these scores do not say how well it predicts new MOFs." * bool(seen.all())


def _unknown_overlap(predictor: Predictor, corpus: Corpus) -> str:
    if any(one.bundle.made_from.get("corpus_hash") == corpus.hash for one in predictor.ensembles):
        return (
            f"{predictor.name} was trained on this very corpus, so except on its test rows these scores "
            "do not say how well it predicts new MOFs."
        )
    return (
        f"{predictor.name} has no list of its training rows here. If it learnt from some of these MOFs, "
        "the scores are optimistic."
    )


def _score_table(scores: Scores, targets: Sequence[Target]) -> pa.Table:
    names = [name + end for name in LABELS for end in ("", "_lo", "_hi")]
    rows = [
        {"target": target.name, "subset": subset, "rows": int(scores[f"{prefix}/rows"])}
        | {name: scores.get(f"{prefix}/{name}") for name in names}
        for target in targets
        for subset, suffix in SUBSETS.items()
        if f"{(prefix := target.name + suffix)}/rows" in scores
    ]
    table = pa.Table.from_pylist(rows)
    return table.select([name for name in table.column_names if table[name].null_count < len(table)])


def _write_report(
    file: Path,
    predictor: Predictor,
    targets: list[Target],
    table: pa.Table,
    scores: Scores,
    stored: Evaluation,
    lead: str,
) -> None:
    from mofkit.reports.page import page  # Its plotting libraries are slow to import.
    from mofkit.reports.subject import Subject

    def is_positive(target: Target) -> bool:
        return not (table[evaluation_column(f"{target.name}_true", targets)].to_numpy() <= 0).any()

    shown = [replace(target, log=target.log and is_positive(target)) for target in targets]
    table = table.append_column(evaluation_column("variance", targets), pa.nulls(len(table), pa.float64()))
    same_targets = targets == predictor.bundle.targets
    sizes = {"train": stored.class_sizes["train"]} if stored.class_sizes and same_targets else {}
    bundle = predictor.bundle.model_copy(update={"targets": shown, "scores": scores})
    evaluation = Evaluation(stored.histories * same_targets, table, class_sizes=sizes)
    subject = Subject(predictor.name, bundle, predictor.ensembles[0].weights[0], evaluation, tested_on=lead)
    file.write_text(page([subject]), encoding="utf-8")
    say(f"Wrote {file.name}.")
