"""Views: the ways in which a model can see a MOF."""

from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

from mofkit_data.views.base import View

# By name, so that a prediction imports only the libraries of its own view.
VIEWS = {one.name: one.value for one in entry_points(group="mofkit.views")} | {
    "tokens": "mofkit_data.views.tokens:Tokens",
    "crystal_graph": "mofkit_data.views.crystal_graph:CrystalGraph",
    "bond_graph": "mofkit_data.views.bond_graph:BondGraph",
    "pores": "mofkit_data.views.pores:Pores",
    "potentials": "mofkit_data.views.potentials:Potentials",
    "description": "mofkit_data.views.description:Description",
    "blocks": "mofkit_data.views.blocks:Blocks",
    "soap": "mofkit_data.views.soap:Soap",
    "stoichiometry": "mofkit_data.views.stoichiometry:Stoichiometry",
    "fingerprint": "mofkit_data.views.fingerprint:Fingerprint",
}


def view(name: str, **settings: Any) -> View:
    if name not in VIEWS:  # As on a node that lacks a plug-in.
        raise ImportError(f"no installed package adds the view {name!r} to mofkit")
    return resolve_name(VIEWS[name])(**settings)
