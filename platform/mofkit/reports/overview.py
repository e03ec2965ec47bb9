"""What every model has: scores, training curves and settings."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from matplotlib.ticker import MaxNLocator

from mofkit.data.labels.scaling import Target
from mofkit.inference.scores import CONFIDENCE, LABELS, Scores, described
from mofkit.inference.summary import PARTS, too_few
from mofkit.reports.drawing import COLOURS, legend, new_axes, number, svg, with_unit
from mofkit.reports.parts import Plot, Section, Table
from mofkit.reports.subject import Subject
from mofkit.runtime.console import counted
from mofkit.training.job import best_epoch

HEADLINES = ("mae", "guess_mae", "r2", "coverage", "accuracy", "guess_accuracy", "balanced_accuracy", "mcc")
LEFT_OUT = {"copies": "copies of training MOFs", "outliers": "outlying labels"}
CURVES = {
    "Loss": {"train_loss": "training", "val_loss": "validation"},
    "Validation error": {"val_error": "validation"},
    "Validation accuracy": {"val_accuracy": "validation"},
    "Accuracy on masked tokens or atoms": {"val_masked_accuracy": "validation"},
    "Retrieval: MOFs whose two embeddings match": {"val_retrieval": "validation"},
    "Invariance: disagreement between the encoders": {
        "train_invariance": "training",
        "val_invariance": "validation",
    },
    "Redundancy: correlation between features": {
        "train_redundancy": "training",
        "val_redundancy": "validation",
    },
}


def summary(subject: Subject) -> str:
    bundle = subject.bundle
    names = [target.name for target in bundle.targets]
    group = "A blend" if len(bundle.kinds) > 1 else "An ensemble"
    members = f"{group} of {bundle.members} models" if bundle.members > 1 else "One model"
    members += f" from {bundle.folds} folds" * (bundle.folds > 1)
    if names:
        text = f"{members} ({subject.kind}) that predicts {', '.join(names)}."
    else:
        text = f"Encoders ({subject.kind}) pretrained against each other with Barlow Twins."
    if bundle.features:
        text += f" It also uses {', '.join(feature.name for feature in bundle.features)}."
    text += f" Trained on {counted(bundle.training_rows, 'row')}."
    if start := bundle.made_from.get("pretrained"):
        earlier = ", ".join(bundle.made_from.get("pretrained_labels", []))
        text += f" It started from {start}" + f", which was trained on {earlier}" * bool(earlier) + "."
    if names and not subject.folds:
        text += " No test predictions are stored with it, so the page has no plots of them."
    return text


def headlines(subject: Subject) -> list[tuple[str, str]]:
    scores, targets = subject.bundle.scores, subject.bundle.targets
    if len(targets) == 1:
        new = replace(targets[0], name=f"{targets[0].name}/without_copies")
        on_new = bool(subject.tested_on) and f"{new.name}/rows" in scores
        texts = described(scores, new if on_new else targets[0], intervals=False)
        return [
            (texts[LABELS[name]], LABELS[name] + ", on new MOFs" * on_new)
            for name in HEADLINES
            if LABELS[name] in texts
        ]
    if "best_val_retrieval" not in scores:
        return []
    return [
        (number(scores["best_val_loss"]), "validation loss"),
        (f"{scores['best_val_retrieval']:.0%}", "retrieval accuracy on held-out MOFs"),
    ]


def score_table(title: str, heading: str, entries: Mapping[str, tuple[Subject, Target]]) -> Table:
    texts = {name: _cells(subject.bundle.scores, target) for name, (subject, target) in entries.items()}
    labels = [
        label for label in ("test rows", *LABELS.values()) if any(label in own for own in texts.values())
    ]
    rows = [[name, *(own.get(label, "–") for label in labels)] for name, own in texts.items()]
    return Table(title, [heading, *labels], rows)


def _cells(scores: Scores, target: Target) -> dict[str, str]:
    """Each score, with its interval on a second line."""
    cells = {"test rows": f"{count:,.0f}"} if (count := scores.get(f"{target.name}/rows")) else {}
    with_intervals = described(scores, target)
    for label, figure in described(scores, target, intervals=False).items():
        cells[label] = f"{figure}\n{with_intervals[label].removeprefix(figure).strip(' ()')}".strip()
    return cells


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
        for part, words in PARTS.items():
            if subject.bundle.scores.get(f"{target.name}/{part}/rows"):
                entries[f"{target.name}, {words.lower()}"] = (
                    subject,
                    replace(target, name=f"{target.name}/{part}"),
                )
    return [score_table("", "target", entries) for entries in tables.values()]


def scores_lead(subject: Subject) -> str:
    bundle = subject.bundle
    lead = "On test rows, which were not used for training, model selection or calibration."
    if subject.folds > 1:
        lead = f"Out-of-fold predictions for every row, from {subject.folds}-fold cross-validation."
        if bundle.folds == 1 and not bundle.made_from.get("refit"):
            lead += " The saved model is the first fold's."
    if bundle.made_from.get("refit"):
        lead += " The saved model was then trained again on every row."
    sentences = [subject.tested_on or lead]
    if any(name.endswith("_lo") for name in bundle.scores):
        sentences.append(f"Under each score is its {CONFIDENCE:.0%} bootstrap interval.")
    sentences += dict.fromkeys(filter(None, (too_few(bundle.scores, target) for target in bundle.targets)))
    return " ".join(sentences)


def training(subject: Subject) -> Section:
    lead = "A dot marks the epoch that was kept."
    if len(subject.evaluation.histories) > 1:
        lead += f" Each member{' like the first' * (len(_recipes(subject)) > 1)} has its own lines."
    return Section(
        "Training",
        [*_members(subject), *_curves(subject), _settings(subject)],
        lead * bool(subject.evaluation.histories),
    )


def _recipes(subject: Subject) -> dict[tuple[str, str], list[float]]:
    """The shares of the members of each kind and settings."""
    shares = defaultdict(list)
    for member, share in zip(subject.bundle.all_members, subject.bundle.shares, strict=True):
        kind = member.blueprint.kind + ", on the logarithm" * any(target.log for target in member.targets)
        settings = member.blueprint.models[member.blueprint.kind].items()
        texts = [
            f"{name} {value:.3g}" if isinstance(value, float) else f"{name} {value}"
            for name, value in settings
        ]
        shares[kind, ", ".join(texts)].append(share)
    return shares


def _members(subject: Subject) -> Iterator[Table]:
    if len(recipes := _recipes(subject)) > 1:
        rows = [
            [kind, str(len(own)), f"{sum(own):.0%}", settings] for (kind, settings), own in recipes.items()
        ]
        yield Table("The blend", ["kind", "members", "share of the prediction", "settings"], rows, prose=1)


def _curves(subject: Subject) -> Iterator[Plot]:
    histories, targets = subject.evaluation.histories, subject.bundle.targets
    for title, series in CURVES.items():
        recorded = histories and set(series) <= set(histories[0][0])
        if not recorded or ("val_error" in series and not targets):  # The twins' error is their loss.
            continue
        label = _error_name(targets) if "val_error" in series else ""
        axes, handles = new_axes("epoch", label, (5.0, 2.8)), {}
        for history in histories:
            best = history.index(best_epoch(history))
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
