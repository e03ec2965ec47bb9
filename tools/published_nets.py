"""Make the index of the nets that each combination of blocks has in QMOF and CoRE MOF.

python -m tools.published_nets
"""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import workspace
from benchmarks.topology import all_mofids
from mofkit_data.chem.building_blocks import building_blocks
from mofkit_data.chem.mofid import UNKNOWN, MOFid, parse_mofid
from mofkit_data.errors import InputError
from mofkit_data.nets.published import INDEX, blocks_key

MOST_NETS = 4
UNNAMED = "an unnamed net"
CSD_CODE = re.compile(r"[A-Z]{6}(\d\d)?(?=_|$)")


def structures(data: Path) -> dict[str, MOFid]:
    """Each one's published MOFid, unless only mofkit's names its net."""
    found: dict[str, MOFid] = {}
    for name, text in all_mofids(data)[["id", "mofid"]].itertuples(index=False):
        if name not in found or found[name].net == UNKNOWN:
            with suppress(InputError):
                found[name] = parse_mofid(text)
    return found


def net_of(mofid: MOFid) -> str:
    if mofid.net != UNKNOWN:
        return mofid.net
    return f"the all-node net {mofid.nets[1]}" if len(mofid.nets) > 1 else UNNAMED


def described(names_by_net: dict[str, set[str]]) -> str:
    """The commonest nets, each with a CSD code. A structure that has none goes by its name in the set."""
    parts = []
    for net in sorted(names_by_net, key=lambda net: (net == UNNAMED, -len(names_by_net[net]), net)):
        first, *more = sorted(names_by_net[net], key=lambda name: (not CSD_CODE.fullmatch(name), name))
        parts.append(f"{net} ({first}{f' and {len(more)} more' if more else ''})")
    if len(parts) > MOST_NETS + 1:
        parts[MOST_NETS:] = [f"{len(parts) - MOST_NETS} other nets"]
    return ", ".join(parts)


def main() -> None:
    data = workspace.enter(workspace.parser(__doc__)).data
    qmof = pd.read_csv(data / "qmof/gaps_all.csv", index_col="id")["name"].to_dict()
    index: dict[int, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for name, mofid in structures(data).items():
        code = CSD_CODE.match(qmof.get(name, name))
        index[blocks_key(str(building_blocks(mofid)))][net_of(mofid)].add(code[0] if code else name)
    keys = sorted(index)
    table = pa.table({"key": keys, "nets": [described(index[key]) for key in keys]})
    pq.write_table(table, INDEX, compression="zstd", compression_level=19, use_dictionary=False)
    print(f"{len(keys):,} combinations")


if __name__ == "__main__":
    main()
