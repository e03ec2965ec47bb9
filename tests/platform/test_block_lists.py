"""Lists of nodes and linkers, as people save them."""

import pandas as pd
import pytest

from mofkit import InputError
from mofkit.screening.block_lists import named_blocks
from mofkit_data.limits import MAX_BLOCK_LIST_BYTES

BLOCKS = ["OC(=O)c1ccc(cc1)C(=O)O", "n1ccncc1", "Zn4O", "C1CC("]
NAMES = ["terephthalic acid", "1,4-diazine", "MOF-5 node", "a slip"]
TABLE = pd.DataFrame({"name": NAMES, "Linker": BLOCKS, "cost": [1.5, 2, 3, 4]})
TEXTS = {
    "bare.txt": "\n".join(BLOCKS),
    "windows.txt": "\ufeff# my blocks\r\n\r\n" + "\r\n\r\n".join(BLOCKS),
    "named.smi": "SMILES name\n"
    + "".join(f"{block} {name}\n" for block, name in zip(BLOCKS, NAMES, strict=True)),
    "commas.csv": TABLE.to_csv(),
    "SEMICOLONS.CSV": "Linkers to try;;\n;;\n" + TABLE.to_csv(sep=";", decimal=",", index=False),
    "tabs.tsv": TABLE.to_csv(sep="\t", index=False, header=False),
}


def read_blocks(*given):
    return [block.text for block in named_blocks(*given)]


@pytest.mark.parametrize("name", TEXTS)
def test_the_blocks_are_found_in_any_column_and_a_faulty_one_keeps_its_place(name, tmp_path):
    (tmp_path / name).write_text(TEXTS[name], newline="")
    assert read_blocks([str(tmp_path / name)]) == BLOCKS


@pytest.mark.parametrize("name", TEXTS)
def test_blocks_keep_the_names_beside_them(name, tmp_path):
    (tmp_path / name).write_text(TEXTS[name], newline="")
    names = [block.name for block in named_blocks([str(tmp_path / name)])]
    assert names == (BLOCKS if name.endswith(".txt") else NAMES)


@pytest.mark.parametrize(
    ("text", "blocks"),
    [
        ("BDX\nBTC\nbpdc\n", [("BDX", "BDX"), ("BTC", "BTC"), ("bpdc", "bpdc")]),
        ("BDC,OC(=O)C(=O)O\nBTC,n1ccncc1\n", [("OC(=O)C(=O)O", "BDC"), ("n1ccncc1", "BTC")]),
        ("name,node\nzinc,Zn\nUiO,Zr6\n", [("Zn", "zinc"), ("Zr6", "UiO")]),
    ],
)
def test_a_list_may_hold_the_names_of_linkers_and_metals(text, blocks, tmp_path):
    (tmp_path / "blocks.csv").write_text(text)
    assert named_blocks([str(tmp_path / "blocks.csv")]) == blocks


def test_a_workbook_is_read_and_a_block_that_is_typed_again_counts_once(tmp_path):
    TABLE.to_excel(tmp_path / "blocks.xlsx", index=False)
    assert read_blocks([str(tmp_path / "blocks.xlsx"), " Zn4O ", "Zr6"]) == [*BLOCKS, "Zr6"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("node,linker\nZn4O,n1ccncc1\n", "more than one column"),
        ("Zn4O,BDC\n", "more than one column"),
        ("red\ngreen\n", "no SMILES"),
    ],
)
def test_an_unclear_list_is_refused(text, cause, tmp_path):
    (tmp_path / "blocks.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_blocks([str(tmp_path / "blocks.csv")])


def test_a_list_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "blocks.txt").open("w") as file:
        file.truncate(MAX_BLOCK_LIST_BYTES + 1)
    with pytest.raises(InputError, match="the limit is 128 MiB"):
        read_blocks([str(tmp_path / "blocks.txt")])


@pytest.mark.parametrize("slip", ["Zn40", "Cu-padlewheel", "n1ccncc"])
def test_a_misspelt_first_block_is_not_taken_for_a_header(slip, tmp_path):
    (tmp_path / "blocks.txt").write_text(f"Blocks\n{slip}\nZr6\n")
    assert read_blocks([str(tmp_path / "blocks.txt")]) == [slip, "Zr6"]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
@pytest.mark.parametrize("separator", "\t|")
def test_a_list_is_read_as_any_table_is(encoding, separator, tmp_path):
    TABLE.assign(name="é").to_csv(tmp_path / "blocks.txt.gz", sep=separator, encoding=encoding)
    TABLE.to_json(tmp_path / "blocks.json", orient="records")
    for name in ("blocks.txt.gz", "blocks.json"):
        assert read_blocks([str(tmp_path / name)]) == BLOCKS


def test_names_and_comments_may_hold_commas_and_a_space_in_a_block_is_no_name(tmp_path):
    (tmp_path / "blocks").write_text("n1ccncc1 1,4-diazine\n# too dear, for now\nZr6\nOC=O C(=O)O\n")
    assert read_blocks([str(tmp_path / "blocks")]) == ["n1ccncc1", "Zr6", "OC=O C(=O)O"]


def test_a_sheet_is_chosen(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "blocks.xlsx") as book:
        TABLE[:2].to_excel(book, sheet_name="old")
        TABLE.to_excel(book, sheet_name="new")
    assert read_blocks([str(path)], "new") == BLOCKS
