"""The MOFid as MOFormer reads it."""

from dataclasses import dataclass
from functools import lru_cache

import pyarrow as pa

from mofkit_data.chem.fragment import SMILES_TOKEN
from mofkit_data.chem.mofid import UNKNOWN, mofid_traits
from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_TOKENS
from mofkit_data.mof import MOF
from mofkit_data.views.base import Row, View

SEPARATOR = "&&"


@dataclass(frozen=True)
class Tokens(View):
    """SMILES tokens, the separator, the nets and the catenation. The model adds CLS and SEP."""

    revision = 2
    fields = {"tokens": pa.list_(pa.string())}

    def compute(self, mof: MOF) -> Row:
        mofid = mof.mofid
        blocks = [token for fragment in mofid.fragments for token in _after_a_dot(fragment)][1:]
        topology = [*(mofid.nets or [UNKNOWN])]
        if mofid.catenation is not None:
            topology.append(f"cat{mofid.catenation}")
        tokens = [*blocks, SEPARATOR, *topology]
        if len(tokens) > MAX_TOKENS:
            raise InputError(f"the MOFid has {len(tokens):,} tokens; the limit is {MAX_TOKENS:,}")
        # The first net is a trait already.
        distinct = sorted({*blocks, *topology[1:]})
        traits = mofid_traits(mofid) + [f"token {token}" for token in distinct]
        return {"tokens": tokens, "size": len(tokens), "traits": traits, "note": mofid.note}


def is_atom(token: str) -> bool:
    """Of the blocks' tokens."""
    return token[0].isalpha() or token[0] in "[*"


@lru_cache(maxsize=2**14)
def _after_a_dot(fragment: str) -> list[str]:
    return SMILES_TOKEN.findall(f".{fragment}")
