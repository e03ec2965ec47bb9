"""`in_domain`: its rules, and what the shipped models make of known MOFs."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mofkit
from mofkit.inference.bundle import read_bundle
from mofkit.inference.domain import FAR, Domain
from mofkit.tracking.finding import SHIPPED, bundles_in, shipped_models
from mofkit_data.records import RECORD, joined, structure_record
from mofkit_data.view_spec import ViewSpec, as_rows
from mofkit_data.views import VIEWS
from tests.data.frameworks import MOF5_EDGE, crystal, mof5

BDC = "[O-]C(=O)c1ccc(cc1)C(=O)[O-]"
MOF_5 = f"Zn4O.{BDC}&&pcu.cat0"
PREDICTORS = [
    folder for name in shipped_models() if "mofkit" not in name for folder in bundles_in(SHIPPED / name)
]


def chain(carbons, node="Zn4O", tail="pcu.cat0", group="C"):
    return f"{node}.[O-]C(=O)CC{group}{'C' * (carbons - 5)}C(=O)[O-]&&{tail}"


def rows_of(mofids):
    table = ViewSpec("tokens")(pa.table({"id": mofids, "mofid": mofids}))
    assert table["error"].null_count == len(mofids)
    return as_rows(table)


def reasons(domain, mofid, distance=0.0):
    return "; ".join(
        reason for _, reason in domain.doubts(rows_of([mofid]), np.array([distance]), np.zeros(1))
    )


def fitted(train, val):
    return Domain.fitted([rows_of(train)], rows_of(val), np.linspace(0.1, 1, len(val)), None)


def test_what_lies_beyond_training_and_validation_is_named():
    chains = [chain(carbons) for carbons in range(6, 16)]
    domain = fitted(chains, chains * 3)
    assert reasons(domain, chain(12), distance=0.99) == ""
    assert reasons(domain, chain(12), distance=1.1) == FAR
    assert "124 heavy atoms, against 10 to 19 in training" in reasons(domain, chain(120))
    assert (
        reasons(domain, chain(12, tail="pcu.cat2"))
        == "it has 3 interpenetrating frameworks, against 1 in training"
    )
    assert (
        reasons(domain, chain(12, node="[Zn][Zn]")) == "some of its Zn atoms are bonded as in no training MOF"
    )
    assert "C and O atoms" in reasons(domain, chain(12, group="O"))


def test_new_groups_are_in_domain_where_validation_has_tested_new_groups():
    chains = [chain(carbons) for carbons in range(6, 16)]
    domain = fitted(chains, chains * 2 + [chain(10, group=group) for group in "NSP"] * 3)
    assert reasons(domain, chain(12, group="O")) == ""
    assert "Zn atoms" in reasons(domain, chain(12, node="[Zn][Zn]"))


def test_a_few_odd_training_rows_widen_no_range():
    assert "124 heavy atoms" in reasons(fitted([chain(8)] * 999 + [chain(130)], [chain(8)]), chain(120))


def test_one_garbled_row_among_very_many_vouches_for_no_node():
    train = [rows_of([chain(8)] * 500)] * 41 + [rows_of([chain(8, node="[Zn]")])]
    domain = Domain.fitted(train, rows_of([chain(8)] * 30), np.ones(30), None)
    assert "Zn atoms" in reasons(domain, chain(8, node="[Zn]")) and reasons(domain, chain(8)) == ""


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 10), min_size=1, max_size=300))
def test_the_limit_on_distance_keeps_nearly_all_validation_rows(distances):
    rows = rows_of([MOF_5] * len(distances))
    domain = Domain.fitted([rows], rows, np.array(distances), None)
    assert len(list(domain.doubts(rows, np.array(distances), np.zeros(len(rows))))) <= 0.02 * len(rows)


@pytest.mark.parametrize("name", VIEWS)
def test_every_view_carries_a_structures_doubt_and_refuses_a_molecule(name):
    framework = structure_record(crystal(2 * MOF5_EDGE, mof5())) | {"id": "doubted", "doubt": "it is torn"}
    molecule = structure_record(crystal(12, [("Zn", (0, 0, 0)), ("C", (2, 0, 0)), ("N", (3.15, 0, 0))]))
    doubted, lone = ViewSpec(name)(pa.Table.from_pylist([framework, molecule], RECORD)).to_pylist()
    assert doubted["doubt"] == "it is torn" and doubted["environments"]
    assert "molecule" in lone["error"]


def test_a_doubted_structure_is_out_of_domain_with_that_note():
    sound = structure_record(crystal(2 * MOF5_EDGE, mof5())) | {"id": "MOF-5"}
    records = pa.Table.from_pylist([sound, sound | {"doubt": "it is torn"}], RECORD)
    for name in ("hmof-uptake", "qmof-bandgap", "topology"):
        rows = mofkit.load(name).predict_records(records, {})
        assert rows["in_domain"].to_pylist() == [True, False]
        known = (
            "QMOF or CoRE MOF has these blocks in pcu (EDUSIF and 22 more)" if name == "topology" else None
        )
        assert rows["note"].to_pylist() == [known, joined([known, "it is torn"])]


@pytest.mark.parametrize("name", ["hmof-uptake", "qmof-bandgap", "topology"])
def test_shipped_models_know_mof_5_and_no_linker_of_120_carbons(name):
    phenylenes = f"Zn4O.[O-]C(=O){'c1ccc(cc1)' * 20}C(=O)[O-]&&pcu.cat0"
    rows = mofkit.predict(name, [MOF_5, chain(120), phenylenes])
    assert rows["in_domain"].tolist() == [True, False, False]
    assert rows["note"][1:].str.contains("largest building block").all()


def test_hypothetical_mofs_do_not_vouch_for_a_new_node_of_a_known_metal():
    row = mofkit.predict("hmof-uptake", f"[Zn].{BDC}.n1ccc(cc1)c1ccncc1&&pcu.cat0").iloc[0]
    assert not row["in_domain"] and "Zn atoms are bonded as in no training MOF" in row["note"]


@pytest.mark.parametrize("folder", PREDICTORS, ids=lambda folder: folder.name)
def test_shipped_models_are_calibrated_on_todays_views(folder):
    bundle, _ = read_bundle(folder)
    assert not bundle.outdated_views, "run python -m benchmarks.recalibrate"


def test_an_older_view_is_told_and_a_newer_one_refused(tmp_path, capsys):
    file = shutil.copytree(SHIPPED / "hmof-uptake/2-mofid", tmp_path / "bundle") / "bundle.json"
    content = json.loads(file.read_text())
    mofkit.load(file.parent)
    assert capsys.readouterr().err == ""
    file.write_text(json.dumps(content | {"revisions": {"bond_graph": 1}}))
    assert mofkit.load(file.parent).predict(MOF_5)["in_domain"][0]
    assert "finetune it again" in capsys.readouterr().err
    file.write_text(json.dumps(content | {"revisions": {"bond_graph": 99}}))
    with pytest.raises(mofkit.InputError, match=r"newer bond_graph.*upgrade mofkit"):
        mofkit.load(file.parent)


@pytest.mark.parametrize("trained", ["classifier", "moformer", "ensemble"])
def test_every_kind_of_model_of_few_labels_has_a_domain_that_keeps_most_test_rows(trained, request, corpus):
    from mofkit.reports.subject import find_subjects

    [subject] = find_subjects(request.getfixturevalue(trained).model)
    assert subject.bundle.domain.distance_limit > 0 and subject.bundle.landmarks
    notes = subject.evaluation.predictions["note"].to_pandas()
    assert notes.str.contains("far from|against|bonded as", na=False).mean() < 0.25


def test_trees_know_a_giant_linker_for_far(classifier):
    linker = f"[O-]C(=O){'c1ccc(cc1)C#Cc1nnc(nn1)C(F)=C(Cl)N(C)C(=O)c1ccc(s1)' * 6}C(=O)[O-]"
    assert FAR in mofkit.predict(classifier.model, f"[Zn].{linker}&&pcu.cat0")["note"][0]
