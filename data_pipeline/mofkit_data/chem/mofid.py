"""MOFids: both spellings in, one canonical form out."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from mofkit_data.chem.block_names import NODES, names_a_block, spelt_out
from mofkit_data.chem.fragment import SMILES_TOKEN, canonical_smiles, molecule
from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_MOFID_CHARACTERS, MAX_TOKENS

__all__ = [
    "NODES",
    "UNKNOWN",
    "MOFid",
    "element_traits",
    "looks_like_mofid",
    "mofid_traits",
    "molecule",
    "net_name",
    "parse_mofid",
]

UNKNOWN = "UNKNOWN"

TAIL_MARK = re.compile(r"&&|MOFid-v[12]\.", re.IGNORECASE)
# It has SELFIES for linkers, and for each node only a formula and a number in a library.
VERSION_2 = re.compile(r"MOFid-?v2\.|\[\w{1,40}_Type-\d+\]", re.IGNORECASE)
_NET = r"(?!cat\d)[\w*-]{0,40}"
# Newer releases of the MOFid program add their commit after the catenation.
_TAIL = re.compile(
    rf"({_NET}(?:, ?{_NET})?)(?:\.(?:cat(\d{{1,6}})|cat-1|(?:cat)?(?:na|none))(?:\.\w+)?)?", re.ASCII
)
_NO_NET = {"", "unknown", "error", "na", "timeout", "mismatch", "unstable", "none", "null"}
_BARE_SMILES = re.compile(rf"(?=[\[A-Za-z])(?=.*[\[(=#])(?:{SMILES_TOKEN.pattern})++", re.ASCII)
_ELEMENT = re.compile(r"\[([A-Za-z][a-z]?)[^\]]*\]|(Br|Cl|[A-Za-z])")


@dataclass(frozen=True)
class MOFid:
    """Made by `parse_mofid`, so that equal MOFs compare equal."""

    fragments: tuple[str, ...]
    """Canonical SMILES of the distinct building blocks, sorted."""
    nets: tuple[str, ...]
    """The single-node net, then the all-node net where it differs. Empty for bare building blocks."""
    catenation: int | None
    named: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    """The fragments that were given by name, and not drawn."""

    @property
    def net(self) -> str:
        return self.nets[0] if self.nets else UNKNOWN

    @property
    def note(self) -> str | None:
        """What a view that reads the net tells the user."""
        return None if self.nets else "no net was given, so it is read as UNKNOWN"

    def __str__(self) -> str:
        smiles = ".".join(self.fragments)
        if not self.nets:
            return smiles
        catenation = "" if self.catenation is None else f".cat{self.catenation}"
        return f"{smiles} MOFid-v1.{','.join(self.nets)}{catenation}"


def parse_mofid(text: str) -> MOFid:
    """The canonical form of `SMILES MOFid-v1.pcu.cat0;name`, `SMILES&&pcu.cat0` or bare SMILES."""
    if len(text) > MAX_MOFID_CHARACTERS:
        raise InputError(f"the MOFid has {len(text):,} characters; the limit is {MAX_MOFID_CHARACTERS:,}")
    if VERSION_2.search(text.partition(";")[0]):
        raise InputError(
            "this is a MOFid v2, whose nodes cannot be recovered from it; give the CIF or the MOFid v1 column"
        )
    smiles, *tail = (part.strip() for part in TAIL_MARK.split(text.partition(";")[0], maxsplit=1))
    if not smiles and not tail:
        raise InputError("the MOFid is blank")
    if not smiles.strip("*.") or (tail and "no_mof" in tail[0].lower()):
        raise InputError("the MOFid names no building blocks: no MOF was found in its structure")
    nets, catenation = _parse_tail(tail[0]) if tail else ((), None)
    parts = dict.fromkeys(smiles.split("."))
    written = [fragment for part in parts if part for fragment in spelt_out(part)]
    if len(smiles) > MAX_TOKENS and (tokens := len(SMILES_TOKEN.findall(".".join(written)))) > MAX_TOKENS:
        raise InputError(f"the MOFid has {tokens:,} tokens; the limit is {MAX_TOKENS:,}")
    named = frozenset(canonical_smiles(fragment) for fragment in written if fragment not in parts)
    return MOFid(tuple(sorted(set(map(canonical_smiles, written)))), nets, catenation, named)


def net_name(text: str) -> str:
    name = text.strip().lower()
    return UNKNOWN if name in _NO_NET else name


@lru_cache(maxsize=2**10)
def _parse_tail(tail: str) -> tuple[tuple[str, ...], int | None]:
    match = _TAIL.fullmatch(tail.lower())
    if match is None:
        raise InputError(f"the MOFid ends in {tail[:60]!r}, not in a net and catenation such as 'pcu.cat0'")
    nets = dict.fromkeys(map(net_name, match[1].split(",")))
    return tuple(nets), int(match[2]) if match[2] else None


def looks_like_mofid(text: str) -> bool:
    """Whether the text is meant as a MOFid or as building blocks, rather than as a name. It may be faulty."""
    marked = TAIL_MARK.search(text) or VERSION_2.search(text)
    return bool(marked or _BARE_SMILES.fullmatch(text.strip()) or names_a_block(text))


def element_traits(mofid: MOFid) -> list[str]:
    """The elements that the SMILES spell out, which leaves out most hydrogen."""
    return sorted({trait for fragment in mofid.fragments for trait in _element_traits(fragment)})


@lru_cache(maxsize=2**14)
def _element_traits(fragment: str) -> set[str]:
    return {f"element {(bracketed or bare).capitalize()}" for bracketed, bare in _ELEMENT.findall(fragment)}


def mofid_traits(mofid: MOFid) -> list[str]:
    return [*element_traits(mofid), f"net {mofid.net}"]
