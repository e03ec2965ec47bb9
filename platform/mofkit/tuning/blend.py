"""Choose the blend of trials with the least validation error (Caruana et al., ICML 2004)."""

from collections import Counter
from dataclasses import dataclass
from math import gcd

import numpy as np

from mofkit.tuning.validation import Validation

# No member has less than one of this many votes: more would only fit the noise of the validation rows.
VOTES = 12


def _mean(members: np.ndarray) -> np.ndarray:
    """Over those that can read each row."""
    with np.errstate(invalid="ignore"):
        return np.nansum(members, 0) / np.isfinite(members).sum(0)


def elected(validation: Validation, means: np.ndarray, rows: np.ndarray, most_members: int) -> list[int]:
    """Each vote goes to the candidate that helps most on these rows. `means` has all rows of each."""
    values, readable = np.nan_to_num(means[:, rows]), np.isfinite(means[:, rows])
    votes: list[int] = []
    for _ in range(max(VOTES, most_members)):
        total, count = values[votes].sum(0), readable[votes].sum(0)
        open_to = range(len(means)) if len(set(votes)) < most_members else sorted(set(votes))
        with np.errstate(invalid="ignore"):
            errors = [validation.error((total + values[n]) / (count + readable[n]), rows) for n in open_to]
        votes.append(open_to[int(np.argmin(errors))])
    return votes


@dataclass(frozen=True)
class Blend:
    votes: dict[int, int]
    """By the numbers of the candidates."""
    error: float
    """With each part of the rows scored by a blend that the other parts chose."""
    numbers: np.ndarray
    held_out: np.ndarray
    """(votes, rows, outputs): the members' answers, moved so that their mean is that other blend's."""

    @classmethod
    def chosen(cls, validation: Validation, answers: np.ndarray, most_members: int) -> "Blend":
        """`answers` is (candidates, rows, outputs).

        A blend fits the rows that chose it better than new ones, so its own errors there would give
        intervals that are too narrow.
        """
        means, rows = validation.means(answers), np.arange(answers.shape[1])
        votes = Counter(elected(validation, means, rows, most_members))
        votes = Counter({number: count // gcd(*votes.values()) for number, count in votes.items()})
        unseen, unseen_means = np.empty((2, *answers.shape[1:]))
        for part in np.unique(validation.parts):
            held = validation.parts == part
            others = elected(validation, means, rows[~held], most_members) if not held.all() else [*votes]
            unseen[held], unseen_means[held] = (_mean(own[others][:, held]) for own in (answers, means))
        members = answers[[*votes.elements()]]
        moved = np.nan_to_num(members - _mean(members)) + np.where(np.isnan(unseen), _mean(members), unseen)
        return cls(dict(votes), validation.error(unseen_means), validation.numbers, moved)

    def answers(self, numbers: np.ndarray) -> np.ndarray:
        """Of the corpus's rows with these numbers."""
        order = np.argsort(self.numbers)
        return self.held_out[:, order[np.searchsorted(self.numbers, numbers, sorter=order)]]
