"""Train the substructure embeddings that cg2nn reads, on the linkers of the published MOFids.

python -m benchmarks.mol2vec OUT.npz
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction import DictVectorizer
from sklearn.preprocessing import normalize

from benchmarks import workspace
from mofkit_data.chem.block_atoms import metals_of
from mofkit_data.chem.building_blocks import building_blocks
from mofkit_data.chem.mofid import parse_mofid
from mofkit_data.errors import InputError
from mofkit_data.views.blocks import substructures

TABLES = ("qmof/gaps_mofid.csv", "core/mofids.csv")
WIDTH = 128
LEAST_LINKERS = 3


def linkers_of(mofids: Iterable[str]) -> Iterator[str]:
    for text in mofids:
        with suppress(InputError):
            yield from (part for part in building_blocks(parse_mofid(text)).fragments if not metals_of(part))


def embeddings(linkers: Iterable[str], width: int) -> dict[str, np.ndarray]:
    """Substructures that occur together get like vectors: the main axes of the linkers' counts."""
    bags = [substructures(linker) for linker in sorted(set(linkers))]
    seen = Counter(code for bag in bags for code in bag)
    codes = [code for code, count in seen.most_common() if count >= LEAST_LINKERS]
    reader = DictVectorizer(sort=False).fit([dict.fromkeys(map(str, codes), 1)])
    counts = normalize(reader.transform([{str(code): n for code, n in bag.items()} for bag in bags]).log1p())
    axes = np.linalg.eigh((counts.T @ counts).toarray())[1][:, ::-1]
    print(f"{len(codes):,} substructures of {len(bags):,} linkers")
    return {"codes": np.array(codes, np.int32), "vectors": axes[:, :width].astype(np.float16)}


if __name__ == "__main__":
    parser = workspace.parser(__doc__)
    parser.add_argument("out", type=Path, help="the file to write")
    options = parser.parse_args()
    mofids = pd.concat(pd.read_csv(options.data / table)["mofid"].dropna() for table in TABLES)
    np.savez_compressed(options.out, **embeddings(linkers_of(mofids), WIDTH))
