"""What every model has: scores, training curves and settings."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from matplotlib.ticker import MaxNLocator

from mofkit.data.labels.scaling import Target
from mofkit.inference.scores import LABELS, Scores, described
from mofkit.reports.drawing import COLOURS, legend, new_axes, number, svg, with_unit
from mofkit.reports.parts import Plot, Section, Table
from mofkit.reports.subject import Subject
from mofkit.runtime.console import counted

HEADLINES = ("mae", "guess_mae", "r2", "coverage", "accuracy", "guess_accuracy", "balanced_accuracy", "mcc")
LEFT_OUT = {"copies": "copies of training MOFs", "outliers": "outlying labels"}
CURVES = {
    "Loss": {"train_loss": "training", "val_loss": "validation"},
    "Validation error": {"val_error": "validation"},
    "Validation accuracy": {"val_accuracy": "validation"},
    "Share of hidden tokens or atoms that are named right": {"val_masked_accuracy": "validation"},
    "Share of MOFs that retrieve their own twin": {"val_retrieval": "validation"},
    "Invariance: how far the two views disagree": {
        "train_invariance": "training",
        "val_invariance": "validation",
    },
    "Redundancy: how far features repeat": {"train_redundancy": "training", "val_redundancy": "validation"},
}


def summary(subject: Subject) -> str:
    bundle = subject.bundle
    names = [target.name for target in bundle.targets]
    members = f"An ensemble of {bundle.members}" if bundle.members > 1 else "One model"
    if names:
        text = f"{members} ({subject.kind}) that predicts {', '.join(names)}."
    else:
        text = f"Encoders ({subject.kind}) pretrained against each other with Barlow Twins."
    if bundle.features:
        text += f" It also reads {', '.join(feature.name for feature in bundle.features)}."
    text += f" Trained on {counted(bundle.training_rows, 'row')}."
    if names and not subject.folds:
        text += " No test predictions are stored with it, so the page has no plots of them."
    return text


def headlines(subject: Subject) -> list[tuple[str, str]]:
    scores, targets = subject.bundle.scores, subject.bundle.targets
    if len(targets) == 1:
        texts = described(scores, targets[0])
        return [(texts[LABELS[name]], LABELS[name]) for name in HEADLINES if LABELS[name] in texts]
    if "best_val_retrieval" not in scores:
        return []
    return [
        (number(scores["best_val_loss"]), "validation loss"),
        (f"{scores['best_val_retrieval']:.0%}", "of held-out MOFs retrieve their own twin"),
    ]


def score_table(title: str, heading: str, entries: Mapping[str, tuple[Subject, Target]]) -> Table:
    texts = {
        name: _row_count(subject.bundle.scores, target) | described(subject.bundle.scores, target)
        for name, (subject, target) in entries.items()
    }
    labels = [
        label for label in ("test rows", *LABELS.values()) if any(label in own for own in texts.values())
    ]
    rows = [[name, *(own.get(label, "–") for label in labels)] for name, own in texts.items()]
    return Table(title, [heading, *labels], rows)


def _row_count(scores: Scores, target: Target) -> dict[str, str]:
    return {"test rows": f"{count:,.0f}"} if (count := scores.get(f"{target.name}/rows")) else {}


def scores(subject: Subject) -> list[Table]:
    """One for the numbers and one for the classes, as they share no score."""
    tables: dict[bool, dict[str, tuple[Subject, Target]]] = {}
    for target in subject.bundle.targets:
        entries = tables.setdefault(bool(target.classes), {})
        entries[target.name] = (subject, target)
        for kind, words in LEFT_OUT.items():
            if count := subject.bundle.scores.get(f"{target.name}/{kind}"):
                rest = replace(target, name=f"{target.name}/without_{kind}")
                entries[f"{target.name} without {words} ({count:,.0f})"] = (subject, rest)
    return [score_table("", "target", entries) for entries in tables.values()]


def scores_lead(subject: Subject) -> str:
    if subject.folds > 1:
        return (
            f"Mean ± standard deviation over {subject.folds} folds. Plots of test rows pool all the folds; "
            "the training curves, the embeddings and the saved model are the first fold's."
        )
    return "On test rows, which took no part in training, in choosing the epoch or in calibration."


def training(subject: Subject) -> Section:
    lead = "The epoch with the lowest validation error is the one kept; a dot marks it."
    if len(subject.evaluation.histories) > 1:
        lead += " Each member has its own lines."
    return Section(
        "Training", [*_curves(subject), _settings(subject)], lead * bool(subject.evaluation.histories)
    )


def _curves(subject: Subject) -> Iterator[Plot]:
    histories, targets = subject.evaluation.histories, subject.bundle.targets
    for title, series in CURVES.items():
        recorded = histories and set(series) <= set(histories[0][0])
        if not recorded or ("val_error" in series and not targets):  # The twins' error is their loss.
            continue
        label = _error_name(targets) if "val_error" in series else ""
        axes, handles = new_axes("epoch", label, (5.0, 2.8)), {}
        for history in histories:
            best = min(range(len(history)), key=lambda epoch: history[epoch]["val_error"])
            for key, name in series.items():
                look = {"color": COLOURS[name == "validation"], "marker": "o", "markevery": [best]}
                values = [epoch[key] for epoch in history]
                [handles[name]] = axes.plot(range(1, len(values) + 1), values, **look)  # type: ignore[arg-type]
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if len(handles) > 1:
            legend(axes, handles)
        yield Plot(title, svg(axes))


def _error_name(targets: list[Target]) -> str:
    if targets[0].classes:
        return "Brier score"
    if targets[-1].classes:
        return "MAE and Brier score, with all targets counting alike"
    if len(targets) > 1:
        return "MAE, with all targets counting alike"
    return "MAE of the logarithm" if targets[0].log else with_unit("MAE", targets[0])


def _settings(subject: Subject) -> Table:
    facts = {"mofkit": subject.bundle.mofkit} | subject.bundle.made_from
    if seconds := subject.bundle.scores.get("training_seconds"):
        facts["training time"] = f"{seconds:,.0f} s"
    rows = [[name, str(value)] for name, value in facts.items() if value not in (None, [])]
    return Table("Settings", ["setting", "value"], rows, prose=1, folded=True)
