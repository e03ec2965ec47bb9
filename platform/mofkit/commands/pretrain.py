"""`mofkit pretrain`"""

from mofkit.options import Pretrain
from mofkit.training.finishing import Trained, finish
from mofkit.training.session import Session
from mofkit.training.setup import pretraining_recipe


def run(options: Pretrain) -> Trained:
    recipe = pretraining_recipe(options, options.models)
    allocation = recipe.allocation(1)
    session = Session(options.name, options.storage, recipe, {})
    with session.run.active():
        plan = recipe.plan()
        job = plan.job(session.folder / "twins")
        session.train({"": job}, allocation)
        return finish(session, [(plan, [job])])
