"""Views: the ways in which a model can see a MOF."""

from pkgutil import resolve_name
from typing import Any

from mofkit_data.views.base import View

# By name, so that a prediction imports only the libraries of its own view.
VIEWS = {
    "tokens": "mofkit_data.views.tokens:Tokens",
    "crystal_graph": "mofkit_data.views.crystal_graph:CrystalGraph",
    "bond_graph": "mofkit_data.views.bond_graph:BondGraph",
    "blocks": "mofkit_data.views.blocks:Blocks",
    "soap": "mofkit_data.views.soap:Soap",
    "stoichiometry": "mofkit_data.views.stoichiometry:Stoichiometry",
    "fingerprint": "mofkit_data.views.fingerprint:Fingerprint",
}


def view(name: str, **settings: Any) -> View:
    return resolve_name(VIEWS[name])(**settings)
