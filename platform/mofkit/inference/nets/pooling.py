"""How the classifier and the ranker share the say among the nets that both know."""

from dataclasses import dataclass

import numpy as np

from mofkit_models.outputs import softmax

# As strong as this many validation rows, a pull towards equal say.
_PULL = 10
_LEAST = 1e-12


@dataclass(frozen=True)
class Pooling:
    """The powers of their probabilities in a product."""

    classifier: float = 0.5
    ranker: float = 0.5

    @classmethod
    def fitted(cls, classified: np.ndarray, ranked: np.ndarray, labels: np.ndarray) -> "Pooling":
        """Both are (rows, classes), of rows that neither has learnt. NaN is a net with no class."""
        from scipy.optimize import minimize  # Prediction does without it.

        rows = np.flatnonzero(~np.isnan(labels))
        truth = labels[rows].astype(int)

        def misfit(powers: np.ndarray) -> float:
            chances = cls(*powers).pooled(classified, ranked)[rows, truth]
            return -np.log(chances + _LEAST).sum() + _PULL * np.square(powers - 0.5).sum()

        return cls(*minimize(misfit, [0.5, 0.5], bounds=[(0, 2)] * 2).x.tolist())

    def pooled(self, classified: np.ndarray, ranked: np.ndarray) -> np.ndarray:
        """These nets keep the total that the ranker gave them, and one that does not fit keeps nothing."""
        ranked = ranked.astype(np.float64)
        logits = self.classifier * np.log(classified + _LEAST) + self.ranker * np.log(ranked + _LEAST)
        return softmax(np.where(ranked > 0, logits, -1e3)) * ranked.sum(1, keepdims=True)
