"""The nets that a combination of blocks has in QMOF and CoRE MOF. `tools/published_nets.py` makes the index.

QMOF: Rosen et al., Matter 4, 1578 (2021). CoRE MOF 2019: Chung et al., J. Chem. Eng. Data 64, 5985 (2019).
Both are under CC BY 4.0.
"""

import hashlib
from functools import cache
from pathlib import Path

import pyarrow.parquet as pq

from mofkit_data.chem.block_atoms import metals_of
from mofkit_data.chem.block_names import NODES
from mofkit_data.chem.building_blocks import building_blocks
from mofkit_data.chem.mofid import parse_mofid
from mofkit_data.elements import symbol

INDEX = Path(__file__).with_name("published.parquet")


def blocks_key(blocks: str) -> int:
    return int.from_bytes(hashlib.blake2b(blocks.encode(), digest_size=6).digest())


def published_note(blocks: str) -> str | None:
    """Of `building_blocks`, as text. Whoever gives a bare metal may mean one of its clusters."""
    fragments, forms = blocks.split("."), {"these blocks": blocks}
    for metal in fragments:
        for name, node in _clusters().get(metal, {}).items():
            if not set(node) <= set(fragments):
                forms[f"these linkers on {name}"] = ".".join(sorted({*fragments} - {metal} | {*node}))
    found = {what: nets for what, text in forms.items() if (nets := _index().get(blocks_key(text)))}
    listed = ", and ".join(f"{what} in {nets}" for what, nets in found.items())
    return f"QMOF or CoRE MOF has {listed}" if found else None


@cache
def _clusters() -> dict[str, dict[str, tuple[str, ...]]]:
    """The named nodes of each lone metal."""
    found: dict[str, dict[str, tuple[str, ...]]] = {}
    for name in NODES:
        node = building_blocks(parse_mofid(name)).fragments
        found.setdefault(f"[{symbol(max(map(metals_of, node))[0])}]", {})[name] = node
    return found


@cache
def _index() -> dict[int, str]:
    table = pq.ParquetFile(INDEX).read(use_threads=False)
    return dict(zip(table["key"].to_pylist(), table["nets"].to_pylist(), strict=True))
