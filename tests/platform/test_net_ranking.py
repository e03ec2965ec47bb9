"""The ranking of the nets that fit, in the shipped model and in one without a ranker."""

import json
import shutil
from itertools import product

import numpy as np
import pyarrow as pa
import pytest

import mofkit
from mofkit.data.labels.nets import without_rare_classes
from mofkit.data.labels.scaling import Target
from mofkit.inference.bundle import BUNDLE_FILE, RANKER_FILE
from mofkit.inference.evaluation import with_labels
from mofkit.inference.nets.pooling import Pooling
from mofkit.inference.scores import all_scores
from mofkit.screening.nets import NetPredictor
from mofkit.tracking.finding import SHIPPED
from mofkit_data.chem.mofid import parse_mofid
from mofkit_data.nets.fit import fits

PLACES = ["net", "net_2", "net_3"]
CROSSED = [
    f"{node}.{linker}"
    for node, linker in product(
        ("Zr6", "Zn4O", "Fe3O", "Cu-paddlewheel", "Zn"), ("BDC", "BTC", "TCPP", "MTB")
    )
]


@pytest.fixture(scope="module")
def topology():
    return mofkit.load("topology")


def check_offers(rows):
    for row in rows.itertuples():
        nets = [net for net in (row.net, row.net_2, row.net_3) if isinstance(net, str)]
        assert all(fits(parse_mofid(row.id).fragments, net) for net in nets)
    shares = rows[[f"{place}_probability" for place in (*PLACES, "net_other")]].fillna(0)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert (np.diff(shares.to_numpy()[:, :3]) <= 0).all() and (rows["net_other_probability"] > 0).all()


def test_rare_nets_are_named(topology):
    rare = {"Zr6.BTC": "spn", "Zr6.TBAPy": "csq", "Fe3O.BTC": "moo", "Mg.DOBDC": "etb"}
    assert topology.predict(list(rare))["net"].tolist() == list(rare.values())


def test_offered_nets_fit_and_leave_a_share_for_another(topology):
    rows = topology.predict(CROSSED)
    check_offers(rows)
    assert rows[PLACES].notna().all(axis=None)


def test_a_bundle_without_a_ranker_offers_its_classes_that_fit(tmp_path):
    folder = shutil.copytree(SHIPPED / "topology", tmp_path / "old")
    (folder / RANKER_FILE).unlink()
    with pytest.raises(mofkit.InputError, match="damaged"):
        mofkit.load(folder)
    content = json.loads((folder / BUNDLE_FILE).read_text())
    del content["calibration"]["pooling"]
    (folder / BUNDLE_FILE).write_text(json.dumps(content))
    rows = mofkit.predict(folder, CROSSED)
    check_offers(rows)
    assert rows["net"][0] == "fcu"


def test_a_screen_may_ask_for_any_net_and_one_that_does_not_fit_is_blank(topology):
    predictor = NetPredictor(topology, 3, ["fcu", "hwx", "SPN"])
    nets = predictor(predictor.reading(pa.table({"id": ["a"], "mofid": ["Zr6.BTC"]})))
    assert nets.names.tolist() == [["spn", "hwx", ""]] and np.isnan(nets.chances[0, 2])
    assert nets.chances[0, 0] == pytest.approx(topology.predict("Zr6.BTC")["net_probability"][0])
    assert "fcu does not fit" in nets.notes[0]


def test_a_mistyped_entry_costs_only_its_row(topology):
    rows = topology.predict(["Zn4O.BDC", "Zn40.c1cnccn1", "Zr6.BTCC"])
    assert rows["net"][0] == "pcu" and "'Zn4O'" in rows["error"][1] and "'BTC'" in rows["error"][2]


def test_the_members_learn_only_the_common_nets():
    labels = np.repeat(np.arange(70.0), [16] * 60 + [15] * 10)
    target = without_rare_classes(Target("net", classes=[*map(str, range(70))]), labels)
    assert target.outputs == 60 and np.isnan(target.encode(labels)).sum() == 150
    assert without_rare_classes(Target("net", classes=["a", "b"]), np.arange(2.0)).outputs == 2


def test_pooling_gives_the_say_to_whichever_knows():
    random = np.random.default_rng(0)
    knowing, guessing = random.dirichlet(np.ones(4), (2, 2000))
    labels = (knowing.cumsum(1) < random.random((2000, 1))).sum(1).astype(float)
    pooling = Pooling.fitted(guessing, knowing, labels)
    assert pooling.ranker == pytest.approx(1, abs=0.15) and pooling.classifier < 0.1


def test_a_row_that_no_net_fits_is_a_miss_and_one_with_an_error_is_not_scored(topology):
    records = pa.table({"id": [*"abc"], "mofid": ["Zn4O.BDC", "Zn4O.BTC.MTB.TCPP", "Zn4O.C1CC("]})
    targets = topology.bundle.targets
    labels = np.full((3, 1), float(targets[0].classes.index("pcu")))
    scores = all_scores(
        with_labels(topology.predict_records(records, {}), targets, labels, [0, 1, 2]), targets
    )
    assert (scores["net/rows"], scores["net/accuracy"]) == (2, 0.5)
