"""Input past a limit is refused within a cap on memory and CPU time."""

import resource
import sys
import zipfile

import pytest

from benchmarks.rigs.running import environment, run
from mofkit_data import limits

CELL = "".join(f"_cell_length_{axis} 400\n" for axis in "abc")
CELL += "".join(f"_cell_angle_{angle} 90\n" for angle in ("alpha", "beta", "gamma"))
SITES = "loop_\n_atom_site_label\n_atom_site_fract_x\n_atom_site_fract_y\n_atom_site_fract_z\n"


def many_atoms(folder):
    """Few sites, which the symmetry multiplies by 192."""
    rows = "".join(
        f"C{n} {n % 23 / 97 + 0.003} {n // 23 % 23 / 89 + 0.005} {n // 529 / 83 + 0.007}\n"
        for n in range(4_000)
    )
    (folder / "input.cif").write_text(
        f"data_x\n{CELL}_symmetry_space_group_name_H-M 'F m -3 m'\n{SITES}{rows}"
    )


def many_tokens(folder):
    (folder / "input.csv").write_text(f"id,mofid\nlong,[Zn].{'C' * (limits.MAX_TOKENS + 1)}&&pcu.cat0\n")


def large_file(name, size):
    def write(folder):
        with (folder / name).open("wb") as file:
            file.truncate(size)

    return write


def bomb(folder):
    with zipfile.ZipFile(folder / "input.zip", "w", zipfile.ZIP_BZIP2, compresslevel=1) as archive:
        archive.writestr("a.cif", bytes(2 * limits.MAX_CIF_BYTES))


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (many_atoms, "100,000"),
        (many_tokens, "limit is 4,096"),
        (large_file("input.cif", 8 * 2**30), "32 MiB"),
        (large_file("input.csv", 8 * 2**30), "2 GiB"),
        (bomb, "1,000 times"),
    ],
)
def test_a_quick_refusal(write, message, tmp_path):
    write(tmp_path)
    # Thread pools reserve memory by the number of cores.
    env = environment(OMP_NUM_THREADS=1, OPENBLAS_NUM_THREADS=1, ARROW_DEFAULT_MEMORY_POOL="system")
    done = run(
        sys.executable,
        "-m",
        "mofkit",
        "identify",
        *tmp_path.iterdir(),
        check=False,
        preexec_fn=capped,
        env=env,
    )
    assert done.returncode == 1
    assert message in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
