"""The kinds of model. Each is imported only when it is used, as their libraries are slow to load."""

from pkgutil import resolve_name
from typing import Any

ENCODERS = {
    "moformer": "mofkit_models.encoders.moformer:MOFormer",
    "cgcnn": "mofkit_models.encoders.cgcnn:CGCNN",
    "bondnet": "mofkit_models.encoders.bondnet:BondNet",
    "cg2nn": "mofkit_models.encoders.cg2nn.model:CG2NN",
}
TREES = {
    "soap-xgb": "mofkit_models.trees:SoapTrees",
    "stoich-xgb": "mofkit_models.trees:StoichiometryTrees",
    "fingerprint-xgb": "mofkit_models.trees:FingerprintTrees",
}
KINDS = ENCODERS | TREES


def encoder_class(kind: str) -> Any:
    return resolve_name(ENCODERS[kind])


def model_class(kind: str) -> Any:
    return resolve_name(KINDS[kind])
