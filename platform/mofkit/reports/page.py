"""The page: a chapter for each model, after their comparison if there are several."""

from collections.abc import Sequence

from mofkit.reports import attention, classes, comparison, embedding, overview, quantities
from mofkit.reports.drawing import styled
from mofkit.reports.parts import Chapter, Section, rendered
from mofkit.reports.subject import Subject


def page(subjects: Sequence[Subject]) -> str:
    with styled():
        chapters = [comparison.chapter(subjects)] if len(subjects) > 1 else []
        chapters += map(_chapter, subjects)
    return rendered(", ".join(subject.name for subject in subjects), chapters)


def _chapter(subject: Subject) -> Chapter:
    scores = Section(
        "Scores", [*overview.scores(subject), *classes.baselines(subject)], overview.scores_lead(subject)
    )
    sections = [scores, *quantities.sections(subject), *classes.sections(subject)] if scores.parts else []
    sections += [overview.training(subject), *embedding.sections(subject), *attention.sections(subject)]
    return Chapter(subject.name, overview.summary(subject), sections, overview.headlines(subject))
