"""The script that MLflow loads as the model. It takes text only: no request can name a file."""

from typing import Any

import mlflow
import pandas as pd

from mofkit.inference.requests import answer, warm_up
from mofkit.tracking.finding import load


class Served(mlflow.pyfunc.PythonModel):
    _skip_type_hint_validation = True

    def load_context(self, context: Any) -> None:
        self.predictor = load(context.artifacts["bundle"])
        warm_up(self.predictor)

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        return answer(self.predictor, model_input)


mlflow.models.set_model(Served())
