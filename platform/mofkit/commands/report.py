"""`mofkit report`"""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mofkit.commands.files import check_files, page_file
from mofkit.config.options import Report
from mofkit.reports.page import page
from mofkit.reports.subject import Subject, find_subjects
from mofkit.runtime.console import say
from mofkit_data.errors import InputError


def run(options: Report) -> Path:
    if not options.models:
        raise InputError("name a MODEL to report on, or several to compare")
    check_files(options)
    out = page_file(options.out)
    subjects = _named_apart([one for model in dict.fromkeys(options.models) for one in find_subjects(model)])
    text = page(subjects)
    out.write_text(text, encoding="utf-8")
    say(f"Wrote {options.out}.")
    _log(text, subjects)
    return out


def _named_apart(subjects: Sequence[Subject]) -> list[Subject]:
    """Two folders may have one name."""
    counts = Counter(subject.name for subject in subjects)
    return [
        replace(subject, name=f"{subject.name} ({place})") if counts[subject.name] > 1 else subject
        for place, subject in enumerate(subjects, 1)
    ]


def _log(text: str, subjects: Sequence[Subject]) -> None:
    if not (runs := {subject.run_id for subject in subjects if subject.run_id}):
        return
    from mofkit.tracking.client import client, plain_errors

    names = hashlib.sha256(repr(sorted(subject.name for subject in subjects)).encode()).hexdigest()[:8]
    artifact = f"comparison-{names}.html" if len(subjects) > 1 else "report.html"
    try:
        with plain_errors():
            for run_id in runs:
                client().log_text(run_id, text, artifact)
    except (InputError, OSError) as error:  # Reading a shared store needs no right to write in it.
        say(f"The page could not be logged to MLflow: {error}")
    else:
        say(f"Logged to MLflow as {artifact}.")
