"""The space groups that a CIF names."""

import re
import warnings
from functools import cache, lru_cache

import gemmi

from mofkit_data.crystal.cif.syntax import Items
from mofkit_data.errors import InputError

Settings = dict[str, tuple[str, ...]]
"""The operations of each setting that a name leaves open, by the setting's symbol."""

_HALL = ("_space_group_name_hall", "_symmetry_space_group_name_hall")
_NAMES = (
    "_space_group_name_h-m_alt",
    "_space_group_name_h-m_full",
    "_symmetry_space_group_name_h-m",
    "_symmetry_pdbx_full_space_group_name_h-m",
    "_space_group_name_h-m",
    "_space_group_name_h-m_ref",
    "_space_group_name_schoenflies",
    "_space_group_it_number",
    "_symmetry_int_tables_number",
)
_NO_NAME = {"", "unknown", "none", "n/a", "0"}
_HALL_NUMBERS = range(1, 531)
_LAST_MONOCLINIC = 15
# As the ICSD, VESTA, GSAS and the Bilbao server add them to a name.
_CHOICE = re.compile(
    r"(?:[\s:]+|\s*\()(?:origin\s*(?:choice)?\s*([12])|o([12])|([sz])|(h)ex\w*|(r)hom\w*)[\w\s]*\)?$"
)
_REMARK = re.compile(r"\s*(?:\((?:no\.?|#)?\s*\d\d+\)|\((?:no\.?|#)\s*\d\)|#\d+)$")


def named_groups(items: Items, required: bool) -> dict[str, Settings]:
    """By the words for each name, the most exact first. Unless `required`, unknown names are passed over."""
    names = [(items.text(tag)[:80], tag in _HALL) for tag in (*_HALL, *_NAMES)]
    names = [(name, is_hall) for name, is_hall in names if name.lower() not in _NO_NAME]
    groups = {f"the space group {name}": found for name, hall in names if (found := _settings(name, hall))}
    if required and names and not groups:
        raise InputError(
            f"the CIF lists no symmetry operations, and {names[0][0][:40]!r} is not a space group"
        )
    return groups


@lru_cache(maxsize=1024)
def _settings(name: str, is_hall: bool) -> Settings:
    if is_hall:
        try:
            return {name: _triplets(gemmi.symops_from_hall(name.replace("_", " ")))}
        except (RuntimeError, ValueError):
            pass  # Some programs put the Hermann-Mauguin name here.
    return {group.xhm(): _triplets(group.operations()) for group in _groups(name)}


def _triplets(operations: gemmi.GroupOps) -> tuple[str, ...]:
    return tuple(operation.triplet() for operation in operations)


def _groups(name: str) -> list[gemmi.SpaceGroup]:
    plain = _CHOICE.sub(_as_suffix, _REMARK.sub("", name.lower()))
    plain = re.sub(r"[_()~]", "", re.sub(r"([1346])(?:-(?![1346])|\s?bar)", r"-\1", plain))
    if plain.isdigit():
        return _of_number(plain)
    symbol, colon, choice = plain.partition(":")
    named = gemmi.find_spacegroup_by_name(plain) if plain[:1].isalpha() else None
    if named is None:
        other = _other_names().get(_key(symbol), "")
        if other.isdigit():
            return _of_number(other)
        named = gemmi.find_spacegroup_by_name(other + colon + choice) if other else None
    if named is None or colon:
        return [named] if named else []
    groups = [group for group in gemmi.spacegroup_table() if group.hm == named.hm]
    if named.number <= _LAST_MONOCLINIC:  # A short symbol does not name the unique axis.
        short = _key(symbol)
        groups += [group for group in _of_number(str(named.number)) if _short(group.hm) == short]
    return groups


def _as_suffix(choice: re.Match[str]) -> str:
    mark = next(filter(None, choice.groups()))
    return ":" + {"s": "1", "z": "2"}.get(mark, mark)


def _of_number(number: str) -> list[gemmi.SpaceGroup]:
    groups = [group for group in gemmi.spacegroup_table() if str(group.number) == number]
    # The table also has larger, centred cells, which a bare number never means.
    return [group for group in groups if len(group.operations()) <= len(groups[0].operations())]


def _key(name: str) -> str:
    return re.sub(r"[\s_.^]", "", name.lower())


def _short(monoclinic: str) -> str:
    return _key("".join(part for part in monoclinic.split() if part != "1"))


@cache
def _other_names() -> dict[str, str]:
    """A name or number that gemmi knows, for each full symbol and each of Schoenflies."""
    import spglib

    names = {
        _short(group.hm): group.hm
        for group in gemmi.spacegroup_table()
        if 2 < group.number <= _LAST_MONOCLINIC
    }
    with warnings.catch_warnings(action="ignore"):  # spglib announces a change in how it reports errors.
        kinds = [kind for number in _HALL_NUMBERS if (kind := spglib.get_spacegroup_type(number))]
    for kind in kinds:
        names[_key(kind.schoenflies)] = str(kind.number)
        if group := gemmi.find_spacegroup_by_ops(gemmi.symops_from_hall(kind.hall_symbol)):
            full = kind.international_full.lower()
            # Files from before 1992 give the double glide plane e as one of its two glides.
            for glide in "eabc":
                names.setdefault(_key(full.replace("e", glide)), group.hm)
            names.setdefault(_key(full.replace("-3", "3")), group.hm)
    return names
