"""Where MOFormer looks in one MOFid: every head, and CLS on the tokens and on the linker."""

import re
from collections.abc import Iterator
from itertools import compress

import numpy as np
import pyarrow as pa
from markupsafe import Markup
from matplotlib import colormaps, colors
from matplotlib.figure import Figure
from rdkit import Chem

from mofkit.reports.drawing import ORANGE, short, svg
from mofkit.reports.molecules import shaded_molecule
from mofkit.reports.parts import Plot, Section, Tokens
from mofkit.reports.subject import Subject
from mofkit_data.view_spec import as_rows
from mofkit_data.views.tokens import SEPARATOR, is_atom

KIND = "moformer"
WITHOUT_TEST_ROWS = ("MOF-5", "[O-]C(=O)c1ccc(cc1)C(=O)[O-].[Zn][O]([Zn])([Zn])[Zn] MOFid-v1.pcu.cat0")
READABLE_LENGTH = 90


def sections(subject: Subject) -> Iterator[Section]:
    if KIND not in subject.bundle.blueprint.models:
        return
    name, mofid = _example(subject)
    tokens, maps = attention_maps(subject, mofid)
    from_cls = maps[-1, :, 0].mean(0)
    # CLS and SEP often draw most of it, which would leave the chemistry blank.
    shades = [
        tuple(colour[:3])
        for colour in colormaps["Oranges"](0.7 * (from_cls / from_cls[1:-1].max()).clip(max=1))
    ]
    caption = "The last layer, averaged over its heads. Darker is more."
    coloured = list(zip(tokens, map(colors.to_hex, shades), strict=True))
    parts: list[Plot | Tokens] = [Tokens("From CLS to the tokens", coloured, caption)]
    if linker := linker_span(tokens):
        # Unsanitised, RDKit keeps every atom, in the order in which they are written.
        drawn = shaded_molecule(
            Chem.MolFromSmiles("".join(tokens[linker]), sanitize=False),
            [*compress(shades[linker], map(is_atom, tokens[linker]))],
        )
        parts.append(
            Plot("From CLS to the linker", drawn, "The same shades, on the block with the most carbon.")
        )
    caption = "Rows are queries and columns are keys. Orange lines separate the building blocks."
    parts.append(Plot("Each head", _heads(maps, tokens), caption, wide=True))
    lead = (
        f"For {name}. The CLS token's vector stands for the whole MOF. Attention shows what is read, not why."
    )
    yield Section("Attention", parts, lead)


def attention_maps(subject: Subject, mofid: str) -> tuple[list[str], np.ndarray]:
    """The tokens, and (layers, heads, tokens, tokens) from the first member."""
    rows = as_rows(subject.bundle.read(pa.table({"id": [""], "mofid": [mofid]}), KIND))
    network = subject.bundle.blueprint.build()
    network.load_weights(subject.weights)
    encoder = network.parts[KIND]
    return ["CLS", *rows.field("tokens")[0].as_py(), "SEP"], encoder.attention_maps(
        encoder.collate(rows)
    ).numpy()


def _example(subject: Subject) -> tuple[str, str]:
    """A test row with one node and one linker, of a length that can be read."""
    if (table := subject.evaluation.predictions) is None:
        return WITHOUT_TEST_ROWS
    known = [row for row in zip(table["id"].to_pylist(), table["mofid"].to_pylist(), strict=True) if row[1]]

    def awkwardness(row: tuple[str, str]) -> tuple[bool, bool, int]:
        blocks = row[1].partition(" ")[0]
        return blocks.count(".") != 1, "c" not in blocks, abs(len(row[1]) - READABLE_LENGTH)

    return min(known, key=awkwardness, default=WITHOUT_TEST_ROWS)


def _blocks(tokens: list[str]) -> list[slice]:
    ends = [place for place, token in enumerate(tokens) if token in (".", SEPARATOR)]
    return [slice(start + 1, end) for start, end in zip([0, *ends], ends, strict=False)]


def linker_span(tokens: list[str]) -> slice | None:
    def carbons(block: slice) -> int:
        return sum(bool(re.match(r"\[?[Cc](?![a-z])", token)) for token in tokens[block])

    return max(filter(carbons, _blocks(tokens)), key=carbons, default=None)


def _heads(maps: np.ndarray, tokens: list[str]) -> Markup:
    layers, heads = maps.shape[:2]
    figure = Figure(figsize=(10.3, 0.5 + layers * min(2.4, 9.6 / heads)), layout="compressed")
    blocks = _blocks(tokens)
    names = [
        "linker" if block == linker_span(tokens) else short("".join(tokens[block]), 8) for block in blocks
    ]
    middles = [(block.start + block.stop - 1) / 2 for block in blocks]
    for (layer, head), axes in np.ndenumerate(figure.subplots(layers, heads, squeeze=False)):
        axes.imshow(maps[layer, head], cmap="Blues", norm=colors.PowerNorm(0.5, 0), interpolation="none")
        axes.set(title=f"head {head + 1}" * (layer == 0), ylabel=f"layer {layer + 1}" * (head == 0))
        axes.set_yticks([])
        axes.set_xticks(*((middles, names) if layer == layers - 1 else ([], [])), fontsize=7)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.vlines([block.stop for block in blocks], -0.5, len(tokens) - 0.5, ORANGE, linewidth=0.6)
    return svg(figure)
