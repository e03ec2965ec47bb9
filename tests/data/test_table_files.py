"""Encodings, compression, JSON and workbooks."""

import bz2
import gzip
import json
import lzma
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mofkit_data.errors import InputError
from mofkit_data.io.table import is_table, read_table
from mofkit_data.limits import MAX_CIF_BYTES

MOF_5 = "[O-]C(=O)c1ccc(cc1)C(=O)[O-].[Zn][O]([Zn])([Zn])[Zn]&&pcu.cat0"
ZIF_8 = "CC1=NC=C[N]1.[Zn]&&sod.cat0"
TABLE = {"id": ["007", "NA"], "mofid": [MOF_5, ZIF_8], "LCD (Å)": ["15.1", None]}
FRAME = pd.DataFrame(TABLE).astype({"LCD (Å)": float})
PACKERS = {".gz": gzip.compress, ".bz2": bz2.compress, ".XZ": lzma.compress}
WESTERN = ["LCD (Å)", "m²/g", "°C", "µ", "Müller", "±", "1–2", "€"]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def read(name, content):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        assert is_table(folder / name)
        return read_table(folder / name).to_pydict()

    return read


@settings(max_examples=150)
@given(st.data(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]), st.sampled_from([1, 2, 60]))
def test_text_comes_back_as_it_was_written(read, data, encoding, repeats):
    words = st.sampled_from(WESTERN if encoding == "cp1252" else [*WESTERN, "CO₂", "α", "金属"])
    name, ids = data.draw(words), data.draw(st.lists(words, min_size=1, max_size=3)) * repeats
    text = f"id\tmofid\t{name}\r\n" + "".join(f"{one}\t{MOF_5}\t1\r\n" for one in ids)
    expected = {"id": ids, "mofid": [MOF_5] * len(ids), name: ["1"] * len(ids)}
    assert read("a.txt", text.encode(encoding)) == expected


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_every_text_format_takes_the_encodings(read, encoding):
    for name, text in {
        "a.json": FRAME.to_json(force_ascii=False),
        "a.jsonl": FRAME.to_json(orient="records", lines=True, force_ascii=False),
    }.items():
        assert read(name, text.encode(encoding)) == TABLE
    assert read("a.smi", f"{ZIF_8} Müller\r\n".encode(encoding)) == {"id": ["Müller"], "mofid": [ZIF_8]}


@pytest.mark.parametrize("suffix", PACKERS)
def test_compressed_tables(read, suffix):
    pack, text = PACKERS[suffix], FRAME.to_csv(index=False).encode()
    assert read(f"a.csv{suffix}", pack(text)) == TABLE
    assert read(f"a.parquet{suffix}", pack(FRAME.to_parquet())) == TABLE
    for damaged in (pack(text)[:-9], text):
        with pytest.raises(InputError, match="damaged or cut off"):
            read(f"a.csv{suffix}", damaged)
    with pytest.raises(InputError, match="unpacks past the limit"):
        read(f"a.csv{suffix}", pack(bytes(2**22)) * (MAX_CIF_BYTES // 2**22 + 1))


@pytest.mark.parametrize(
    "text",
    [
        *(FRAME.to_json(orient=orient) for orient in ("records", "columns", "index", "split")),
        FRAME.to_json(orient="table", index=False),
        FRAME.to_json(orient="records", lines=True),
        FRAME.set_index("id").to_json(orient="index", indent=2),
        json.dumps(TABLE),
        json.dumps([list(TABLE), *zip(*TABLE.values(), strict=True)]),
    ],
)
def test_json_layouts(read, text):
    assert read("a.json", text) == TABLE


def test_a_markdown_fence_is_no_row(read):
    records = FRAME.to_json(orient="records")
    for kind, text in {"csv": FRAME.to_csv(index=False), "json": records, "jsonl": records}.items():
        assert read(f"a.{kind}", f"```{kind}\n{text}\n```\n") == TABLE


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"MOF-5": 15.1, "007": None}, {"id": ["MOF-5", "007"], "label": ["15.1", None]}),
        ({"1": "pcu", "2": "sod"}, {"id": ["1", "2"], "label": ["pcu", "sod"]}),
        ({"1.1": 3, "1.2": 4}, {"id": ["1.1", "1.2"], "label": ["3", "4"]}),
        ({"MOF": 3, "name": 4, "b": 5, "c": 6, "d": 7}, {"id": ["MOF", "name", *"bcd"], "label": [*"34567"]}),
        ({"a": [1, 2]}, {"id": ["a"], "label": ["1"], "label_2": ["2"]}),
        ({"a": MOF_5}, {"id": ["a"], "mofid": [MOF_5]}),
        ({MOF_5: 3}, {"id": ["1"], "mofid": [MOF_5], "label": ["3"]}),
        ([MOF_5, ZIF_8], {"id": ["1", "2"], "mofid": [MOF_5, ZIF_8]}),
        ({"id": "a", "mofid": MOF_5}, {"id": ["a"], "mofid": [MOF_5]}),
    ],
)
def test_json_maps_and_lists(read, value, expected):
    assert read("a.json", json.dumps(value)) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": 1, "a": 2}', "'a' appears twice"),
        ('[\n{"id": "a"},\n{"id": ', "line 3 is not valid JSON"),
        ('{"id": ["a", "b"], "gap": [1]}', "different lengths"),
        ('{"a": "\\ud800"}', "broken character"),
        ("[" * 10**5, "nests too deeply"),
        ("[]", "no rows"),
        ("\n", "no rows"),
    ],
    ids=lambda text: text[:20],
)
def test_json_refusals(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read("a.json", text)


@settings(max_examples=200)
@given(
    st.recursive(
        st.sampled_from([None, 1, "", "a", "id", MOF_5]),
        lambda inner: (
            st.lists(inner) | st.dictionaries(st.sampled_from(["id", "a", "", "columns", "data"]), inner)
        ),
        max_leaves=8,
    )
)
def test_any_json_is_read_or_refused(read, value):
    try:
        table = read("a.json", json.dumps(value))
    except InputError:
        return
    assert table["id"]


def test_a_sheet_is_chosen_by_its_name(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        FRAME[:1].assign(sum="=1+1").to_excel(book, sheet_name="Old", index=False)
        FRAME.to_excel(book, sheet_name="New", index=False)
    assert read_table(path, sheet="new").to_pydict() == TABLE
    with pytest.raises(InputError, match="did you mean 'New'"):
        read_table(path, sheet="Neww")


def workbook(path, cell, calculated, method=zipfile.ZIP_DEFLATED):
    """A workbook whose cell B3 is the given XML, beside a true 0 and a styled blank."""
    book = openpyxl.Workbook()
    book.calculation.fullCalcOnLoad = not calculated
    for row in [["id", "gap"], ["a", 0], ["b", 77], ["c"]]:
        book.active.append(row)
    book.active["B4"].number_format = "0.00"
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(b' t="n"><v>77</v>', cell))
    return path


@pytest.mark.parametrize(
    ("cell", "calculated", "value"),
    [
        (b"><f>1+1</f><v>2</v>", False, "2"),
        (b"><f>1-1</f><v>0</v>", True, "0"),
        (b' t="str"><f>""</f><v></v>', True, None),
    ],
)
def test_a_formula_gives_its_saved_value(tmp_path, cell, calculated, value):
    assert read_table(workbook(tmp_path / "a.xlsx", cell, calculated))["gap"].to_pylist() == [
        "0",
        value,
        None,
    ]


@pytest.mark.parametrize(
    ("cell", "calculated"),
    [(b"><f>1+1</f><v/>", False), (b"><f>1+1</f>", True), (b"><f>1+1</f><v>0</v>", False)],
)
def test_a_formula_with_no_saved_value_is_an_error(tmp_path, cell, calculated):
    with pytest.raises(InputError, match="cell B3 of the sheet 'Sheet' is a formula with no saved value"):
        read_table(workbook(tmp_path / "a.xlsx", cell, calculated))


def test_a_workbook_that_could_understate_its_size_is_refused(tmp_path):
    with pytest.raises(InputError, match="compressed by a method"):
        read_table(workbook(tmp_path / "a.xlsx", b"><v>1</v>", True, zipfile.ZIP_BZIP2))


def test_reported_tables(shared):
    folder = shared / "inputs" / "reported"
    for name in ("excel-1252.csv", "unicode-text.txt", "labels.csv.gz", "labels.json"):
        table = read_table(folder / name)
        assert table["id"].to_pylist() == ["MOF-5", "HKUST-1", "ZIF-8"]
        assert table["label" if "json" in name else "LCD (Å)"].to_pylist() == ["15.1", "13.2", "11.4"]
