"""`mofkit pretrain`"""

from mofkit.config.options import Pretrain
from mofkit.training.blending import Fit
from mofkit.training.finishing import Ending, Trained, finish
from mofkit.training.session import open_session
from mofkit.training.setup import pretraining_recipe


def run(options: Pretrain) -> Trained:
    recipe = pretraining_recipe(options, options.models, options.base)
    with open_session(options, recipe, {}, models=1) as session:
        plan = session.recipe.plan()
        job = plan.job(session.folder / "twins")
        session.train({"": job}, session.allocation)
        return finish(session, plan.recipe.problem, [[Fit(plan, job)]], Ending())
