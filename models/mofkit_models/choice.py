"""Gradient-boosted trees that choose one of each row's candidates, with a softmax over their scores."""

import zlib
from typing import NamedTuple

import numpy as np
import xgboost

from mofkit_models.outputs import softmax

PARAMETERS = {
    "eta": 0.12,
    "max_depth": 6,
    "min_child_weight": 2,
    "lambda": 5,
    "colsample_bytree": 0.5,
    "max_bin": 32,
    "base_score": 0,
    "disable_default_eval_metric": True,
    "nthread": 1,
}
ROUNDS, PATIENCE = 200, 20
ABSENT = -60.0


class Candidates(NamedTuple):
    features: np.ndarray
    """(rows, candidates, features)"""
    priors: np.ndarray
    """(rows, candidates): the logits that the trees correct. `ABSENT` marks an empty place."""

    def matrix(self) -> xgboost.DMatrix:
        flat = self.features.reshape(self.priors.size, -1)
        return xgboost.DMatrix(flat, base_margin=self.priors.ravel(), nthread=1)


def fit_chooser(train: Candidates, chosen: np.ndarray, val: Candidates, val_chosen: np.ndarray) -> np.ndarray:
    """The trees, as bytes."""
    width = train.priors.shape[1]
    picked = np.arange(width) == chosen[:, None]

    def gradients(scores: np.ndarray, _: xgboost.DMatrix) -> tuple[np.ndarray, np.ndarray]:
        chances = softmax(scores.reshape(-1, width))
        return (chances - picked).ravel(), (chances * (1 - chances)).ravel()

    def log_loss(scores: np.ndarray, _: xgboost.DMatrix) -> tuple[str, float]:
        chances = softmax(scores.reshape(-1, width))[np.arange(len(val_chosen)), val_chosen]
        return "log_loss", float(-np.log(chances + 1e-12).mean())

    booster = xgboost.train(
        PARAMETERS,
        train.matrix(),
        ROUNDS,
        evals=[(val.matrix(), "val")],
        obj=gradients,
        custom_metric=log_loss,
        callbacks=[xgboost.callback.EarlyStopping(rounds=PATIENCE, save_best=True)],
        verbose_eval=False,
    )
    return np.frombuffer(zlib.compress(booster.save_raw("ubj")), np.uint8)


class Chooser:
    def __init__(self, trees: np.ndarray) -> None:
        self.booster = xgboost.Booster(model_file=bytearray(zlib.decompress(trees.tobytes())))

    def chances(self, candidates: Candidates) -> np.ndarray:
        flat = candidates.features.reshape(candidates.priors.size, -1)
        scores = self.booster.inplace_predict(flat, predict_type="margin").reshape(candidates.priors.shape)
        return softmax(scores + candidates.priors) * (candidates.priors > ABSENT / 2)
