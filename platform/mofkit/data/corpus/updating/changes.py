"""The MOFs that come again under their ids, with another structure or another MOFid."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from mofkit.data.corpus.store import Corpus
from mofkit.data.corpus.updating.arrivals import Arrival, Rows, atom_checksums
from mofkit.data.corpus.updating.shards import by_shard
from mofkit_data.chem.mofid import parse_mofid
from mofkit_data.errors import InputError


class Change(NamedTuple):
    rows: Rows
    arrival: int
    mofid: str | None
    """As it becomes."""
    has_new_structure: bool
    had_structure: bool
    replaces: str | None
    """`structure` or `mofid`, unless the rows only gain what they lacked."""


def changes(
    corpus: Corpus, known: Mapping[Rows, list[int]], arrivals: Sequence[Arrival], given: Sequence[bool]
) -> Iterator[Change]:
    """`given` says of each arrival whether its MOFid is the table's. One that was found changes nothing."""
    parsed = {row for rows, own in known.items() if any(arrivals[one].atoms for one in own) for row in rows}
    atoms = {
        start + place: own
        for number, start, places in by_shard(corpus, parsed)
        for place, own in zip(
            places, atom_checksums(corpus.shard(number).take(places)).to_pylist(), strict=True
        )
    }
    mofids = corpus.index["mofid"].to_pylist()
    for rows, numbers in known.items():
        old_atoms, old_mofids = {atoms.get(row) for row in rows}, {mofids[row] for row in rows}
        new_atoms = {arrivals[one].atoms: one for one in numbers if arrivals[one].atoms}
        new_mofids = {mofid: one for one in numbers if given[one] and (mofid := arrivals[one].mofid)}
        other_atoms = new_atoms.keys() - old_atoms
        other_mofids = {mofid for mofid in new_mofids.keys() - old_mofids if not _is_among(mofid, old_mofids)}
        if not other_atoms and not other_mofids:
            continue
        files = {arrivals[one].atoms or arrivals[one].checksum for one in numbers} - {None}
        if (other_atoms and len(files) > 1) or (other_mofids and len(new_mofids) > 1):
            raise InputError(f"two different MOFs are named {arrivals[numbers[0]].id!r}; rename one")
        [number] = (new_atoms if other_atoms else new_mofids).values()
        had_structure, mofid = any(old_atoms), mofids[rows[0]]
        replaces = "mofid" if other_mofids and mofid else None
        if other_atoms and had_structure:
            replaces, mofid = "structure", None
        mofid = next(iter(new_mofids), mofid) or arrivals[number].mofid
        yield Change(rows, number, mofid, bool(other_atoms), had_structure, replaces)


def _is_among(mofid: str, stored: set[str | None]) -> bool:
    """An earlier release, or `identify`, may have spelt it otherwise."""
    return any(str(parse_mofid(text)) == mofid for text in stored if text)
