"""`mofkit finetune`"""

from collections.abc import Iterable

from mofkit.config.options import Finetune
from mofkit.runtime.console import say
from mofkit.training.blending import Fit
from mofkit.training.few_labels import process_beside, process_votes
from mofkit.training.finishing import Ending, Trained, finish
from mofkit.training.job import Job
from mofkit.training.recipe import Plan
from mofkit.training.session import Session, open_session
from mofkit.training.setup import finetuning_recipe


def run(options: Finetune) -> Trained:
    recipe = finetuning_recipe(options)
    process, fold_count = process_beside(recipe), len(recipe.problem.splits)
    facts = {"ensemble": options.ensemble} | recipe.problem.target_facts()
    facts |= ({"refit": True} if options.refit else {}) | ({"blended_with": "gp"} if process else {})
    with open_session(options, recipe, facts, fold_count * options.ensemble) as session:
        folds = [
            [
                Fit(plan, plan.job(session.folder / f"fold-{fold}-member-{n}", n))
                for n in range(options.ensemble)
            ]
            for fold, plan in enumerate(map(session.recipe.plan, range(fold_count)))
        ]
        # The first model's curves keep their plain names, so that MLflow compares them across runs.
        first, *others = (fit.job for fits in folds for fit in fits)
        jobs = {"": first} | _by_folder(others)
        if process:
            say("With so few labels, a Gaussian process joins the network. --model bondnet leaves it out.")
            beside = _fit_processes(session, [*map(process.plan, range(fold_count))], options.ensemble)
            folds = [[*fits, own] for fits, own in zip(folds, beside, strict=True)]
        session.train(jobs, session.allocation)
        ending = Ending(refit="refit" if options.refit else None, advice=_advice(options))
        return finish(session, session.recipe.problem, folds, ending)


def _fit_processes(session: Session, plans: list[Plan], networks: int) -> list[Fit]:
    """One for each fold."""
    votes = process_votes(session.recipe.problem) * networks
    fits = [Fit(plan, plan.job(session.folder / f"fold-{n}-gp"), votes) for n, plan in enumerate(plans)]
    session.train(_by_folder(fit.job for fit in fits), plans[0].recipe.allocation(len(fits)))
    return fits


def _by_folder(jobs: Iterable[Job]) -> dict[str, Job]:
    return {f"{job.folder.uri.rpartition('/')[2]}/": job for job in jobs}


def _advice(options: Finetune) -> str:
    if options.folds:
        return "Label more MOFs; mofkit suggest says which."
    return (
        f"Use --folds 5{' in place of --split-column' * bool(options.split_column)}, which tests every row."
    )
