"""Scores as the commands print them."""

from collections.abc import Sequence
from dataclasses import replace

from mofkit.data.labels.scaling import Target
from mofkit.inference.scores import CONFIDENCE, Scores, described
from mofkit.runtime.console import counted, say

# With fewer, the interval of a mean absolute error spans more than a quarter of it each way.
ENOUGH_MOFS = 50
DOUBTFUL = {"copies": "Copies of a training MOF", "outliers": "Outliers"}
PARTS = {"inside_domain": "In domain", "outside_domain": "Out of domain"}


def say_scores(scores: Scores, targets: Sequence[Target], advice: str = "", folds: int = 1) -> None:
    """`advice` says what to do if there are too few test rows."""
    for target in targets:
        rows = int(scores.get(f"{target.name}/rows", 0))
        where = f" in {folds} folds" * (folds > 1) + f", with {CONFIDENCE:.0%} intervals" * (rows > 1)
        say(f"{target.name}, on {counted(rows, 'test row')}{where}:")
        _say(scores, target)
        if warning := too_few(scores, target):
            say(f"{warning} {advice or 'Label more MOFs to narrow the intervals.'}")
        for kind, which in DOUBTFUL.items():
            if count := int(scores.get(f"{target.name}/{kind}", 0)):
                rest = replace(target, name=f"{target.name}/without_{kind}")
                say(f"{which}: {count:,} of those rows." + " Without them:" * bool(described(scores, rest)))
                _say(scores, rest)
        for part, which in PARTS.items():
            if count := int(scores.get(f"{target.name}/{part}/rows", 0)):
                say(f"{which}, {counted(count, 'row')}:")
                _say(scores, replace(target, name=f"{target.name}/{part}"))


def too_few(scores: Scores, target: Target) -> str | None:
    """A warning, if the test rows are too few to judge the model by."""
    rows = int(scores.get(f"{target.name}/rows", 0))
    if not 0 < (mofs := int(scores.get(f"{target.name}/mofs", rows))) < ENOUGH_MOFS:
        return None
    subject = counted(rows, "test row") + f", of {counted(mofs, 'different MOF')}," * (mofs < rows)
    return f"{subject} {'is' if rows == 1 else 'are'} too few to judge a model by, or to compare two."


def _say(scores: Scores, target: Target) -> None:
    for label, text in described(scores, target).items():
        say(f"  {label:<36}{text}")
