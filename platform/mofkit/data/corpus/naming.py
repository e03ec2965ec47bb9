"""Which structure a table's id means, where no CIF has exactly that name."""

from collections import defaultdict
from collections.abc import Iterable

from mofkit_data.io.table import same_id
from mofkit_data.sources import bare_name

_DEEPEST = 8


class Names:
    """The ids of structures. One such as `runs/mof5/CONTCAR` or `all/mof5` also answers to its parts."""

    def __init__(self, ids: Iterable[str]) -> None:
        self.by_id: dict[str, set[str]] = defaultdict(set)
        self.by_part: dict[str, set[str]] = defaultdict(set)
        for id in map(same_id, ids):
            self.by_id[id.casefold()].add(id)
            parts = id.casefold().split("/")[-_DEEPEST:]
            for start in range(len(parts) if len(parts) > 1 else 0):
                for stop in range(start, len(parts)):
                    self.by_part["/".join(parts[start : stop + 1])].add(id)

    def fitting(self, key: str) -> list[str]:
        """The ids that fit best: a whole one before a part, and the same letter case before another."""
        for index in (self.by_id, self.by_part):
            for name in (key, bare_name(key)):
                if found := index.get(name.casefold()):
                    return _relaxed({id for id in found if f"/{name}/" in f"/{id}/"} or found)
        return []


def _relaxed(ids: set[str]) -> list[str]:
    """A POSCAR is only the start of the calculation whose result is the CONTCAR beside it."""
    return sorted(id for id in ids if "POSCAR" not in id or id.replace("POSCAR", "CONTCAR") not in ids)
