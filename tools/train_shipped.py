"""Train shipped models on the public data, and put them in the package. An interrupted run resumes."""

import mofkit
from benchmarks import workspace
from benchmarks.recalibrate import recalibrate, store_evaluation
from benchmarks.ship import ship
from benchmarks.shipped import MODELS
from mofkit.inference.evaluation import EVALUATION_FOLDER, Evaluation
from mofkit.tracking.finding import SHIPPED

if __name__ == "__main__":
    options = workspace.enter(workspace.parser(__doc__, list(MODELS)))
    for name in options.parts:
        train = mofkit.tune if MODELS[name].is_search else mofkit.finetune
        trained = train(name=f"new-{name.replace('/', '-')}", **MODELS[name].keywords(options.data))
        ship(trained.model, name, float16=True)
        if MODELS[name].is_search:
            store_evaluation(name, Evaluation.read(SHIPPED / name / EVALUATION_FOLDER))
        else:
            recalibrate(name, options.data)
