"""The kinds of model and task. Each is imported only when it is used, as their libraries are slow to load."""

from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any


def _with_plugins(group: str, own: dict[str, str]) -> dict[str, str]:
    return own | {one.name: one.value for one in entry_points(group=group) if one.name not in own}


ENCODERS = _with_plugins(
    "mofkit.encoders",
    {
        "moformer": "mofkit_models.encoders.moformer:MOFormer",
        "cgcnn": "mofkit_models.encoders.cgcnn:CGCNN",
        "bondnet": "mofkit_models.encoders.bondnet:BondNet",
        "cg2nn": "mofkit_models.encoders.cg2nn.model:CG2NN",
    },
)
TREES = {
    "pores-xgb": "mofkit_models.trees:PoresTrees",
    "soap-xgb": "mofkit_models.trees:SoapTrees",
    "stoich-xgb": "mofkit_models.trees:StoichiometryTrees",
    "fingerprint-xgb": "mofkit_models.trees:FingerprintTrees",
}
GAUSSIAN_PROCESS = "gp"
KINDS = ENCODERS | {GAUSSIAN_PROCESS: "mofkit_models.gp.model:GaussianProcess"} | TREES
# An encoder goes by the name of its kind. Where a pair is of one kind, the second has a name of its own.
SECOND_ENCODERS = {"bondnet-mofid": "bondnet"}

# The command and its targets choose among these. A setting adds any other task to a run.
MAIN_TASKS = {
    "regression": "mofkit_models.tasks.regression:Regression",
    "classification": "mofkit_models.tasks.classification:Classification",
    "twins": "mofkit_models.tasks.twins:BarlowTwins",
}
_ADDED_TASKS = {
    "masked": "mofkit_models.tasks.masked:Masked",
    "porosity": "mofkit_models.tasks.porosity:Porosity",
    "electrostatics": "mofkit_models.tasks.electrostatics:Electrostatics",
    "descriptors": "mofkit_models.tasks.descriptors:Descriptors",
}
TASKS = _with_plugins("mofkit.tasks", MAIN_TASKS | _ADDED_TASKS)


def kind_of(name: str) -> str:
    return SECOND_ENCODERS.get(name, name)


def model_class(name: str) -> Any:
    return _resolved(KINDS, kind_of(name))


def task_class(name: str) -> Any:
    return _resolved(TASKS, name)


def _resolved(paths: dict[str, str], name: str) -> Any:
    if name not in paths:  # As on a node that lacks a plug-in.
        raise ImportError(f"no installed package adds {name!r} to mofkit")
    return resolve_name(paths[name])
