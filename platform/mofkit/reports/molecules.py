"""A building block with a shade on each atom."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup
from rdkit import Chem, rdBase
from rdkit.Chem.Draw import rdMolDraw2D

from mofkit.reports.drawing import inline


def shaded_molecule(
    block: Chem.Mol,
    shades: Sequence[Sequence[float]],
    notes: Mapping[int, str] | None = None,
    height: int = 240,
) -> Markup:
    """`shades` are RGB. `notes` are written beside some atoms."""
    mol, by_atom = Chem.Mol(block), {atom: tuple(shade[:3]) for atom, shade in enumerate(shades)}
    for atom, note in (notes or {}).items():
        mol.GetAtomWithIdx(atom).SetProp("atomNote", note)
    mol.UpdatePropertyCache(strict=False)
    drawer = rdMolDraw2D.MolDraw2DSVG(480, height)
    options = drawer.drawOptions()
    options.useBWAtomPalette()
    options.atomHighlightsAreCircles, options.highlightRadius = True, 0.5
    options.fixedBondLength, options.annotationFontScale, options.includeRadicals = 45, 0.7, False
    with rdBase.BlockLogs():
        Chem.SanitizeMol(mol, Chem.SANITIZE_SYMMRINGS | Chem.SANITIZE_SETHYBRIDIZATION)
        drawer.DrawMolecule(mol, highlightAtoms=list(by_atom), highlightAtomColors=by_atom, highlightBonds=[])
    drawer.FinishDrawing()
    return inline(drawer.GetDrawingText())
