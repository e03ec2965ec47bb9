"""`tune --model auto` beside the default `finetune`, on the six few-label tasks, with one draw of each.

Each task's result is kept in the work folder, and is not measured again. Run it on a quiet machine, since
the search has a budget of wall time.
"""

import json
import os
import subprocess
import sys
import time
from argparse import Namespace
from pathlib import Path
from statistics import geometric_mean

import mofkit
from benchmarks import workspace
from benchmarks.few_label_tasks import ROWS, TASKS, Task, split_column

MINUTES, MOST_MINUTES = 5, 7
LEAST_GAIN, MOST_LOSS = 0.08, 0.02


def trained(task: Task, options: Namespace, *command: object) -> dict:
    """Under a new name: a search that was cut short must not resume with a second budget."""
    name, started = f"{task.name}-{command[0]}-{time.time_ns()}", time.monotonic()
    common = [f"--corpus={task.corpus(options.data, options.part)}", f"--target={task.target}"]
    common += [f"--split-column={split_column(ROWS, 0)}", f"--name={name}"]
    environment = os.environ | ({"MOFKIT_MAX_CPUS": str(options.threads)} if options.threads else {})
    subprocess.run([sys.executable, "-m", "mofkit", *map(str, command), *common], env=environment, check=True)
    minutes, bundle = (time.monotonic() - started) / 60, mofkit.load(name).bundle
    scores = {key: bundle.scores[f"{task.target}/{key}"] for key in ("mae", "coverage", "rows")}
    return scores | {"minutes": minutes, "blend": bundle.made_from.get("blend")}


def measured(task: Task, options: Namespace) -> dict:
    budget = f"--trials={options.trials}" if options.trials else f"--minutes={options.minutes:g}"
    file = Path(f"search-{task.name}-{options.part}{budget}-threads={options.threads}.json")
    if not file.exists():
        task.corpus(options.data, options.part)
        default = trained(task, options, "finetune")
        file.write_text(json.dumps([default, trained(task, options, "tune", "--model=auto", budget)]))
    return dict(zip(("default", "search"), json.loads(file.read_text()), strict=True))


def main() -> None:
    parser = workspace.parser(__doc__, [task.name for task in TASKS])
    parser.add_argument("--minutes", type=float, default=MINUTES, help="the search's budget")
    parser.add_argument("--trials", type=int, help="a count of trials in place of the minutes")
    parser.add_argument("--threads", type=int, help="the CPUs to use; by default all")
    parser.add_argument("--part", choices=["test", "val"], default="test", help="the rows that are scored")
    options = workspace.enter(parser)
    results = {task.name: measured(task, options) for task in TASKS if task.name in options.parts}

    checks, ratios = workspace.Checks(), []
    for name, result in results.items():
        default, search = result["default"], result["search"]
        ratios.append(search["mae"] / default["mae"])
        change = f"{search['mae']:.4g} against {default['mae']:.4g}: {ratios[-1] - 1:+.1%}"
        checks.judge(f"{name}: MAE", change, f"at most {MOST_LOSS:+.0%}", ratios[-1] <= 1 + MOST_LOSS)
        checks.show("... rows scored", f"{search['rows']:,.0f} and {default['rows']:,.0f}")
        checks.show("... coverage", f"{search['coverage']:.1%} against {default['coverage']:.1%}")
        checks.show("... the blend", search["blend"])
        if options.minutes == MINUTES and not options.trials:
            minutes = search["minutes"]
            checks.judge("... minutes", f"{minutes:.1f}", f"at most {MOST_MINUTES}", minutes <= MOST_MINUTES)
    gain = 1 - geometric_mean(ratios)
    checks.judge(
        f"Geometric mean of {len(ratios)}",
        f"{gain:.1%} lower",
        f"at least {LEAST_GAIN:.0%}",
        gain >= LEAST_GAIN,
    )
    checks.exit()


if __name__ == "__main__":
    main()
