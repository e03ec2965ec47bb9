"""`mofkit finetune`"""

from mofkit.config.options import Finetune
from mofkit.training.finishing import Ending, Trained, finish
from mofkit.training.session import open_session
from mofkit.training.setup import finetuning_recipe


def run(options: Finetune) -> Trained:
    recipe = finetuning_recipe(options)
    fold_count = len(recipe.problem.splits)
    facts = {"ensemble": options.ensemble} | recipe.problem.target_facts()
    facts |= {"refit": True} if options.refit else {}
    with open_session(options, recipe, facts, fold_count * options.ensemble) as session:
        folds = [
            (plan, [plan.job(session.folder / f"fold-{fold}-member-{n}", n) for n in range(options.ensemble)])
            for fold, plan in enumerate(map(session.recipe.plan, range(fold_count)))
        ]
        jobs = [job for _, members in folds for job in members]
        # The first model's curves keep their plain names, so that MLflow compares them across runs.
        prefixes = ["", *(f"{job.folder.uri.rpartition('/')[2]}/" for job in jobs[1:])]
        session.train(dict(zip(prefixes, jobs, strict=True)), session.allocation)
        return finish(
            session, folds, Ending(refit="refit" if options.refit else None, advice=_advice(options))
        )


def _advice(options: Finetune) -> str:
    if options.folds:
        return "Label more MOFs; mofkit suggest says which."
    return (
        f"Use --folds 5{' in place of --split-column' * bool(options.split_column)}, which tests every row."
    )
