"""A building block with a shade on each atom."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup
from rdkit import Chem, rdBase
from rdkit.Chem.Draw import rdMolDraw2D
from scipy.spatial.distance import pdist, squareform

from mofkit.reports.drawing import inline

_LARGEST_CAGE = 200


def shaded_molecule(
    block: Chem.Mol, shades: Sequence[Sequence[float]], height: int = 240, as_cage: bool = False
) -> Markup:
    """`shades` are RGB. A cluster is drawn `as_cage`, since RDKit's flat layout piles up its atoms."""
    mol, by_atom = Chem.Mol(block), {atom: tuple(shade[:3]) for atom, shade in enumerate(shades)}
    if as_cage and 3 < mol.GetNumAtoms() <= _LARGEST_CAGE:
        (layout := Chem.Conformer(mol.GetNumAtoms())).SetPositions(_cage(Chem.GetDistanceMatrix(mol)))
        layout.Set3D(False)
        mol.AddConformer(layout)
    mol.UpdatePropertyCache(strict=False)
    drawer = rdMolDraw2D.MolDraw2DSVG(480, height)
    options = drawer.drawOptions()
    options.useBWAtomPalette()
    options.atomHighlightsAreCircles, options.highlightRadius = True, 0.5
    options.fixedBondLength, options.includeRadicals, options.flagCloseContactsDist = 40, False, -1
    with rdBase.BlockLogs():
        Chem.SanitizeMol(mol, Chem.SANITIZE_SYMMRINGS | Chem.SANITIZE_SETHYBRIDIZATION)
        drawer.DrawMolecule(mol, highlightAtoms=list(by_atom), highlightAtomColors=by_atom, highlightBonds=[])
    drawer.FinishDrawing()
    return inline(drawer.GetDrawingText())


def _cage(steps: np.ndarray) -> np.ndarray:
    """The atoms in space, at distances near their counts of bonds, from the side that hides the fewest."""
    random = np.random.default_rng(0)
    points = random.normal(size=(len(steps), 3))
    for _ in range(200):  # Stress majorisation.
        ratios = steps / squareform(pdist(points)).clip(1e-9)
        points = (ratios.sum(1, keepdims=True) * points - ratios @ points) / len(steps)
    views = points @ np.linalg.qr(random.normal(size=(300, 3, 2)))[0]
    return np.pad(2 * max(views, key=lambda view: pdist(view).min()), ((0, 0), (0, 1)))
