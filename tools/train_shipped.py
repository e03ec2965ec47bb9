"""Train shipped models on the public data, and put them in the package. An interrupted run resumes."""

import mofkit
from benchmarks import workspace
from benchmarks.recalibrate import recalibrate
from benchmarks.ship import ship
from benchmarks.shipped import MODELS

if __name__ == "__main__":
    options = workspace.enter(workspace.parser(__doc__, list(MODELS)))
    for name in options.parts:
        trained = mofkit.finetune(name=f"new-{name.replace('/', '-')}", **MODELS[name].keywords(options.data))
        ship(trained.model, name, float16=True)
        recalibrate(name, options.data)
