"""A network's shares, as Shapley values: parts of its input are hidden, and it is asked again.

A hidden atom is a plain carbon in the same place, and a hidden number has its typical value. With blank
atoms instead, a network's answers are arbitrary, and that spreads over all shares.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mofkit.explanation.parts import CATENATION, NET, OTHER, PORE, SKELETON, Atoms, Part, Shares, pore_parts
from mofkit.explanation.shapley import shapley_values
from mofkit.inference.bundle import Member
from mofkit_data.chem.building_blocks import building_blocks
from mofkit_data.mof import MOF
from mofkit_data.views.blocks import BAGS
from mofkit_data.views.skeleton.graph import OVERALL
from mofkit_data.views.tokens import SEPARATOR, is_atom
from mofkit_models.blueprint import Model

_CARBON, _UNKNOWN_TOKEN = 6, "?"
_ITEMS_AT_ONCE = 100_000
# Columns of a bond graph's `overall`: three measures of how open a crystal is, and a MOFid's catenation.
_OPENNESS, _CATENATION = (1, 2, 3), 6
# And of its `atom_facts`: hydrogens, aromaticity, hybrid and charge. The others say where the atom lies.
_CHEMISTRY = {0, 1, 2, 16, 18, 19, 20, 21}


class Field(NamedTuple):
    """A list in a view's row, as equal runs of values that each belong to a part, or to none."""

    name: str
    parts: Sequence[Part | None]
    hidden: Any = 0


def network_shares(
    model: Model, member: Member, row: pa.StructArray, features: np.ndarray, atoms: Atoms, seen: MOF
) -> tuple[np.ndarray, Shares]:
    """The baseline is zero, the training labels' mean. What is left when all is hidden is the skeleton's."""
    fields = [
        (f"{reading.name}_view" if number else None, field)
        for number, reading in enumerate(member.readings)
        for own in [row.field(f"{reading.name}_view") if number else row]
        for field in FIELDS[reading.name](reading.view, own, atoms, seen)
    ]
    inputs = [Part(OTHER, feature.name) for feature in member.features]
    parts = sorted({*inputs, *(part for _, field in fields for part in field.parts if part)})
    # The atoms come first, as they make the pores.
    parts.sort(key=lambda part: part.kind == PORE)
    place = {part: number for number, part in enumerate(parts)}

    def outputs(present: np.ndarray) -> np.ndarray:
        batches = min(len(present), 1 + len(present) * row.field("size")[0].as_py() // _ITEMS_AT_ONCE)
        return np.vstack([*map(answers, np.array_split(present, batches))])

    def answers(present: np.ndarray) -> np.ndarray:
        rows, shown = (
            row.take(np.zeros(len(present), int)),
            np.pad(present, ((0, 0), (0, 1)), constant_values=True),
        )
        for view, field in fields:
            owners = np.array([place[part] if part else -1 for part in field.parts], int)
            rows = _with_hidden(rows, view, field, shown[:, owners])
        return model.infer(rows, features * present[:, [place[part] for part in inputs]])[0].astype(float)

    count, first = len(parts), sum(part.kind != PORE for part in parts)
    bare, without_pores, whole = outputs(np.arange(count) < np.array([[0], [first], [count]]))
    values = [
        shapley_values(
            lambda own: outputs(np.pad(own, ((0, 0), (0, count - first)))), first, bare, without_pores
        ),
        shapley_values(
            lambda own: outputs(np.pad(own, ((0, 0), (first, 0)), constant_values=True)),
            count - first,
            without_pores,
            whole,
        ),
    ]
    return np.zeros_like(whole), dict(zip(parts, np.vstack(values), strict=True)) | {SKELETON: bare}


def _with_hidden(rows: pa.StructArray, view: str | None, field: Field, shown: np.ndarray) -> pa.StructArray:
    columns = dict(zip(rows.type.names, rows.flatten(), strict=True))
    if view:
        columns[view] = _with_hidden(columns[view], None, field, shown)
    elif shown.size:
        column = columns[field.name]
        values = column.flatten().to_numpy(zero_copy_only=False).reshape(*shown.shape, -1)
        values = np.where(shown[..., None], values, np.asarray(field.hidden, values.dtype))
        cells = pa.array(values.ravel(), column.type.value_type)
        columns[field.name] = pa.ListArray.from_arrays(column.offsets, cells)
    return pa.StructArray.from_arrays([*columns.values()], [*columns])


def _by_class(classes: np.ndarray, parts: Sequence[Part]) -> list[Part]:
    """Equivalent atoms are stored once."""
    pairs = sorted(zip(classes.tolist(), parts, strict=True), reverse=True)
    of_class = {number: part for number, part in pairs if number >= 0}
    return [of_class[number] for number in range(len(of_class))]


def _bond_graph(view: Any, row: pa.StructArray, atoms: Atoms, seen: MOF) -> Iterator[Field]:

    if view.reads_structure(seen):
        parts, overall = atoms.of_structure, dict.fromkeys(_OPENNESS, Part(PORE, "density"))
    else:
        parts = [part for fragment in seen.mofid.fragments for part in atoms.of_block(fragment)]
        overall = {} if seen.mofid.catenation is None else {_CATENATION: CATENATION}
    classes = _by_class(view.atom_classes(seen), parts)
    yield from (Field("numbers", classes, _CARBON), Field("atom_shape", classes))
    width = len(row.field("atom_facts")[0]) // len(classes)
    yield Field(
        "atom_facts", [part if fact in _CHEMISTRY else None for part in classes for fact in range(width)]
    )
    yield Field("overall", [*map(overall.get, range(OVERALL))])
    tokens = row.field("tokens")[0].as_py()
    yield Field("tokens", [CATENATION if "catenation" in token else NET for token in tokens], _UNKNOWN_TOKEN)


def _crystal_graph(view: Any, row: pa.StructArray, atoms: Atoms, seen: MOF) -> Iterator[Field]:
    yield Field("numbers", _by_class(view.atom_classes(seen), atoms.of_structure), _CARBON)


def _tokens(view: Any, row: pa.StructArray, atoms: Atoms, seen: MOF) -> Iterator[Field]:
    """Bonds, branches and ring closures are the skeleton."""
    tokens = row.field("tokens")[0].as_py()
    end, rest = (
        tokens.index(SEPARATOR),
        (part for one in seen.mofid.fragments for part in atoms.of_block(one)),
    )
    parts = [next(rest, None) if is_atom(token) else None for token in tokens[:end]]
    tail = [
        CATENATION if token.startswith("cat") and token[3:].isdigit() else NET for token in tokens[end + 1 :]
    ]
    yield Field("tokens", [*parts, *[None] * (len(tokens) - end)], "C")
    yield Field("tokens", [*[None] * (end + 1), *tail], _UNKNOWN_TOKEN)


def _blocks(view: Any, row: pa.StructArray, atoms: Atoms, seen: MOF) -> Iterator[Field]:
    """The model sees no single atom, so a share is a whole block's."""
    blocks = [*map(atoms.block, building_blocks(seen.mofid).fragments)]
    yield from (Field("measures", blocks), Field("marks", blocks), Field("symmetry", blocks, 1))
    for bag in BAGS:
        sizes = row.field(f"{bag}_sizes")[0].as_py()
        yield Field(
            f"{bag}_counts", [block for block, size in zip(blocks, sizes, strict=True) for _ in range(size)]
        )


def _pores(view: Any, row: pa.StructArray, atoms: Atoms, seen: MOF) -> Iterator[Field]:
    yield Field("pores", pore_parts())


FIELDS: dict[str, Callable[[Any, pa.StructArray, Atoms, MOF], Iterator[Field]]] = {
    "bond_graph": _bond_graph,
    "crystal_graph": _crystal_graph,
    "tokens": _tokens,
    "blocks": _blocks,
    "pores": _pores,
}
