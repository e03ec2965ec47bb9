"""The commands as Python functions."""

import inspect
import pydoc
from dataclasses import fields

import ase
import pandas as pd
import pytest

import mofkit
from mofkit.cli import COMMANDS, main
from mofkit.config.options import MODELS
from mofkit_data.crystal.cif import read_cif
from mofkit_models.registry import KINDS
from tests.data.crystals import as_pymatgen, small_cifs
from tests.platform.corpora import made_up_mofs


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_every_argument_with_its_default_and_meaning(command):
    function = getattr(mofkit, command.__name__.lower())
    parameters, text = (
        inspect.signature(function).parameters,
        pydoc.render_doc(function, renderer=pydoc.plaintext),
    )
    required = {name: "given" for name, one in parameters.items() if one.default is one.empty}
    chosen = command(**required)
    assert set(parameters) == {option.name for option in fields(command)}
    for option in fields(command):
        assert f"{option.name}: {option.type.__metadata__[0].help}" in " ".join(text.split())
        assert option.name in required or parameters[option.name].default == getattr(chosen, option.name)
    assert f"\n{command.__name__.lower()}(" in text
    assert not any(word in text for word in ("Option", "Annotated", "<factory>", "object at"))


def test_arguments_are_positional_in_the_order_of_the_command_line():
    assert str(inspect.signature(mofkit.predict)).startswith(
        "(model: str, inputs: Any, *, out: str | None = None"
    )


def test_help_names_every_model_of_mofkits_own():
    assert list(MODELS) == [kind for kind, path in KINDS.items() if path.startswith("mofkit_models.")]


def test_version(capsys):
    with pytest.raises(SystemExit) as end:
        main(["--version"])
    assert (end.value.code, capsys.readouterr().out) == (0, f"mofkit {mofkit.__version__}\n")


def test_a_data_frame_gives_the_corpus_of_its_file(tmp_path):
    frame = made_up_mofs(5).rename(columns={"id": "Name", "mofid": "Building blocks"})
    frame.loc[2, "y"] = None
    frame.to_csv(tmp_path / "table.csv", index=False)
    saved = mofkit.prepare(table=tmp_path / "table.csv", out=tmp_path / "file")
    assert mofkit.prepare(table=frame.set_index("Name"), out=tmp_path / "frame").hash == saved.hash


def test_a_data_frame_holds_structures_or_names_their_files(tmp_path):
    texts = list(small_cifs(3, 70).values())
    for name, text in zip("abc", texts, strict=True):
        (tmp_path / f"{name}.cif").write_text(text)
    frame = pd.DataFrame({"id": [*"abcd"], "gap": [1.5, 2.5, 3.5, 4.5]})
    named = mofkit.prepare(table=frame, cifs=list(tmp_path.iterdir())[::-1], out=tmp_path / "named")

    first, second = (read_cif(text.encode()) for text in texts[:2])
    atoms = ase.Atoms(second.numbers, scaled_positions=second.fractional, cell=second.cell, pbc=True)
    frame["structure"] = pd.Series({0: as_pymatgen(first), 1: atoms, 2: texts[2], 3: None}, dtype=object)
    held = mofkit.prepare(table=frame, out=tmp_path / "held")
    assert held.labels.to_pydict() == {"id": [*"abc"], "gap": ["1.5", "2.5", "3.5"]}
    assert held.index["mofid"].to_pylist() == named.index.sort_by("id")["mofid"].to_pylist()
    assert held.manifest["with_structure"] == held.manifest["with_mofid"] == 3
    assert pd.read_csv(tmp_path / "held/rejected.csv")["id"].tolist() == ["d"]
    with pytest.raises(mofkit.InputError, match="holds its structures already"):
        mofkit.prepare(table=frame, cifs=tmp_path / "a.cif", out=tmp_path / "both")


def test_a_table_is_a_file_or_a_data_frame():
    with pytest.raises(mofkit.InputError, match="table must be text or a data frame"):
        mofkit.prepare(table=[1, 2], out="unused")


def test_a_model_for_cifs_and_mofids_embeds_either_and_never_mixes_its_two_networks():
    model, mofids, [cif] = (
        mofkit.load("qmof-bandgap"),
        [*made_up_mofs(2)["mofid"]],
        small_cifs(1, 70).values(),
    )
    of_mofids = pd.DataFrame(model.embed(iter(mofids)))
    assert len(of_mofids.dropna().drop_duplicates()) == 2
    assert pd.DataFrame(model.embed([cif, *mofids])).dropna().index.tolist() == [0]
