"""Write the typical value and the spread of each number of the `pores` view, from a twelfth of CoRE MOF."""

import tarfile
from itertools import islice

import pandas as pd

from mofkit_data import core_mof
from mofkit_data.crystal.cif import read_cif
from mofkit_data.views.pores import SCALES_FILE, unscaled

if __name__ == "__main__":
    with tarfile.open(core_mof.archive()) as archive:
        files = islice((one for one in archive if one.name.endswith(".cif")), 0, None, 12)
        table = pd.DataFrame(dict(unscaled(read_cif(archive.extractfile(one).read()))) for one in files)
    pd.concat([table.median(), table.std()], axis=1).to_csv(SCALES_FILE, header=False, float_format="%.3g")
