import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import matthews_corrcoef

import mofkit
from mofkit.data.labels.scaling import Target
from mofkit.inference.bundle import Bundle
from mofkit.inference.evaluation import Evaluation
from mofkit.inference.scores import all_scores
from mofkit.reports import attention, classes, uncertainty
from mofkit.reports.subject import find_subjects
from mofkit.tracking.client import client
from mofkit_data.view_spec import ViewSpec
from mofkit_models.blueprint import Blueprint
from tests.platform import browser

MOF_5 = attention.WITHOUT_TEST_ROWS[1]
NETS = ["pcu", "sql", "rna", "my-own"]
HISTORY = [{"train_loss": 1 / epoch, "val_loss": 2 / epoch, "val_error": 2 / epoch} for epoch in (1, 2, 3)]


def saved(folder, target, columns, training_rows=100, members=1, class_sizes=None):
    """A bundle's folder, whose evaluation has these columns: a name that starts with `_` is the target's."""
    rows = len(columns["_true"])
    plain = {"id": [f"mof-{row}" for row in range(rows)], "mofid": [MOF_5] * rows, "note": [None] * rows}
    plain |= {"fold": [0] * rows, "variance": [0.0] * rows, "in_domain": np.arange(rows) % 4 > 0}
    own = {target.name + name if name[:1] in "_" else name: values for name, values in columns.items()}
    table = pa.table(plain | own)
    bundle = Bundle(
        blueprint=Blueprint(
            {"fingerprint-xgb": {}}, {}, *((0, [len(target.classes)]) if target.classes else (1, []))
        ),
        readings=[ViewSpec("fingerprint")],
        targets=[target],
        features=[],
        traits={},
        training_rows=training_rows,
        made_from={"targets": [target.name]},
        scores=all_scores(table, [target]),
    )
    bundle.write(folder, [{"columns": np.zeros(1)}] * members)
    embeddings = np.random.default_rng(0).normal(size=(min(rows, 12), 4))
    Evaluation([HISTORY] * members, table, embeddings, class_sizes or {}).write(folder / "evaluation")
    return folder


def regression(folder, name="gap", error=0.25, rows=20, unit="eV", log=False, training_rows=100, **columns):
    truth = np.linspace(1, 3, rows)
    predicted = truth + error
    numbers = {"_true": truth, "": predicted, "_guess": [2.0] * rows, "_std": [0.2] * rows}
    numbers |= {"_lo": predicted - 0.3, "_hi": predicted + 0.3}
    return saved(folder, Target(name, unit, log), numbers | columns, training_rows)


def net_classifier(folder, names=NETS, training_rows=100):
    """40 rows in two folds. Eight are wrong, and the members disagree most on those."""
    truth = np.repeat(names, [20, 10, 6, 4])
    wrong = np.arange(40) % 5 == 0
    predicted = np.where(wrong, np.roll(truth, 20), truth)
    columns = {"_true": truth, "": predicted, "_2": truth, "_3": [None] * 40, "_guess": [names[0]] * 40}
    columns |= {"_probability": np.where(wrong, 0.9, 0.6), "variance": wrong + np.linspace(0.01, 0.1, 40)}
    sizes = {"all": [100, 50, 30, 20], "train": [50, 25, 15, 10]}
    columns["fold"] = np.arange(40) % 2
    return saved(folder, Target("net", classes=names), columns, training_rows, 2, sizes)


@pytest.fixture(scope="module")
def tab():
    with browser.page() as page:
        yield page


@pytest.fixture
def show(tab, tmp_path):
    """Writes a report and opens it. It must ask for nothing else, and the browser must not complain."""

    def opened(*models):
        path = mofkit.report(list(models), out=tmp_path / "report.html")
        requests, complaints = [], []
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("console", lambda message: complaints.append(message.text))
        tab.goto(path.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert not complaints
        return tab

    return opened


def labels_of(page, title):
    figure = page.locator("figure", has=page.get_by_role("heading", name=title)).first
    return figure.locator("svg text").all_text_contents()


def row_of(page, first_cell):
    row = page.locator("tr", has=page.get_by_role("cell", name=first_cell, exact=True)).last
    return row.locator("td").all_text_contents()


# All are trained before the browser opens, since Playwright keeps an event loop running in this thread.
@pytest.mark.usefixtures("ensemble", "classifier")
def test_a_registered_moformer_gets_the_whole_page_also_in_mlflow(moformer, show, tmp_path, tmp_path_factory):
    page = show(moformer.model)
    assert page.locator("h2").all_text_contents() == [
        *("Scores", "Predictions", "Calibration", "Worst rows", "Training", "Embeddings", "Attention")
    ]
    assert (
        page.locator(".headlines strong").first.text_content()
        == f"{moformer.scores['density/mae']:#.3g} g/cm³"
    )
    assert {"head 1", "head 2", "layer 1", "layer 2"} <= set(labels_of(page, "Each head"))
    logged = client().download_artifacts(
        moformer.run_id, "report.html", str(tmp_path_factory.mktemp("logged"))
    )
    assert Path(logged).read_bytes() == (tmp_path / "report.html").read_bytes()


def test_registered_models_with_several_targets_and_with_classes(ensemble, classifier, show):
    page = show(ensemble.model, classifier.model)
    assert "share no target" in page.inner_text("#chapter-1")
    assert row_of(page, "sparse_density")[1] == f"{ensemble.scores['sparse_density/rows']:.0f}"
    [subject] = find_subjects(classifier.model)
    everywhere, trained = (
        subject.class_sizes(*subject.bundle.targets, part).sum() for part in ("all", "train")
    )
    assert everywhere > trained == subject.bundle.training_rows
    assert set(subject.bundle.targets[0].classes) <= set(labels_of(page, "Confusion matrix"))
    assert any(file.path.startswith("comparison-") for file in client().list_artifacts(ensemble.run_id))


def test_users_names_stay_text(show, tmp_path):
    name, unit, ids = r"_$\bad{$</text><b>x&amp;", "$</svg>$", '<img src=x onerror="alert(1)">{{ 7*7 }}'
    kinds = ["_$x^$", "<i>氧</i>", "--><u>", "&lt;"]
    models = [
        regression(tmp_path / folder, name, unit=unit, id=[f"{ids}{row}" for row in range(20)], error=error)
        for folder, error in (("_$a^$<b>", np.arange(20) / 20), ("other", 0.1))
    ]
    page = show(*models, net_classifier(tmp_path / "classes", kinds))
    assert page.locator("body b, body i, body u, img, script").count() == 0
    assert page.get_by_role("heading", name=name, exact=True).count() == 1
    assert row_of(page, f"{ids}19")[1:3] == ["3.00", "3.95"]
    assert f"{name} ({unit})" in labels_of(page, "Labels and predictions")
    assert "_$a^$<b>" in labels_of(page, "Spread of the errors")
    assert set(kinds) <= set(labels_of(page, "Confusion matrix"))


def test_a_cross_validated_net_classifier_at_three_sizes(show, tmp_path):
    page = show(*(net_classifier(tmp_path / f"n{rows}", training_rows=rows) for rows in (100, 25, 50)))
    assert {"25%: n25", "50%: n50", "100%: n100"} <= set(labels_of(page, "MCC as the data grows"))
    assert {"[1 1]", "75.0%", "[2 3]", "15.0%", "not in RCSR"} <= set(labels_of(page, "Transitivity"))
    assert {"(6)-c", "(4)-c", "(3,6)-c"} <= set(labels_of(page, "Connectivity"))
    assert {"3-periodic", "65.0%", "2-periodic", "25.0%"} <= set(labels_of(page, "Periodicity"))
    assert "from 2-fold cross-validation" in page.inner_text("#chapter-2")
    # 0.5² + 0.25² + 0.15² + 0.1², and one in four.
    assert row_of(page, "weighted random")[1:3] == ["0.345", "0.250"]
    # Five of the eight wrong rows must go, and the probabilities are highest on those rows.
    assert row_of(page, uncertainty.VARIANCE)[1] in ("12%", "13%")
    assert row_of(page, uncertainty.PROBABILITY)[1] == "not reached"


def test_the_mcc_of_each_class_is_that_of_scikit_learn(tmp_path):
    [subject] = find_subjects(str(net_classifier(tmp_path)))
    rows = subject.rows(subject.bundle.targets[0])
    expected = [matthews_corrcoef(rows["truth"] == net, rows["predicted"] == net) for net in NETS]
    assert classes.class_by_class(subject, *subject.bundle.targets)["MCC"].tolist() == pytest.approx(expected)


def test_a_cut_never_parts_rows_of_equal_doubt():
    rows = pd.DataFrame({"truth": list("aabb"), "predicted": list("abba")})
    curve = uncertainty.scores_by_cut(rows, pd.Series([0.1, 0.5, 0.1, 0.5]))
    assert curve[["cut", "dropped", "accuracy"]].to_numpy().tolist() == [[0.5, 0, 0.5], [0.1, 0.5, 1]]


def test_alternatives_are_compared_on_the_rows_that_they_share(show, tmp_path):
    errors = np.where(np.arange(20) < 10, 0.5, 3)
    regression(tmp_path / "model/1-good", error=0.125, id=[f"mof-{row}" for row in range(10)] + ["x"] * 10)
    regression(tmp_path / "model/2-bad", error=errors, log=True, training_rows=50)
    page = show(tmp_path / "model")
    assert "test rows differ" in page.inner_text("#chapter-1")
    assert {"model/1-good", "0.125", "model/2-bad", "0.500"} <= set(
        labels_of(page, "Error on the shared rows")
    )
    assert "training rows" in labels_of(page, "Learning curve")
    assert not any("$" in text for text in page.locator("svg text").all_text_contents())


def test_a_model_of_structures_and_one_of_mofids_make_no_learning_curve(show):
    text = show("qmof-bandgap").inner_text("#chapter-1")
    assert "Error on the shared rows" in text and "Learning curve" not in text


def test_twins_show_their_curves_and_attention(show, tmp_path):
    sizes = {"width": 8, "heads": 2, "layers": 1, "feedforward": 8}
    blueprint = Blueprint(
        {"cgcnn": {}, "moformer": sizes},
        {"twins": {"projector": 4}},
        tokens=["c", "O"],
        elements=[[0.0]] * 119,
    )
    weights = {name: tensor.numpy() for name, tensor in blueprint.build().state_dict().items()}
    facts = {"targets": [], "features": [], "traits": {}, "training_rows": 9, "made_from": {}}
    readings, scores = (
        [ViewSpec("crystal_graph"), ViewSpec("tokens")],
        {"best_val_loss": 1, "best_val_retrieval": 0.4},
    )
    Bundle(blueprint=blueprint, readings=readings, scores=scores, **facts).write(
        tmp_path / "twins", [weights]
    )
    Evaluation([[epoch | {"val_retrieval": 0.4} for epoch in HISTORY]]).write(tmp_path / "twins/evaluation")
    page = show(tmp_path / "twins")
    assert "40%" in page.inner_text(".headlines")
    assert "epoch" in labels_of(page, "two embeddings match")
    spans = page.locator(".tokens span")
    tokens = spans.all_text_contents()
    shades = spans.evaluate_all("spans => spans.map(span => span.getAttribute('style').slice(-6))")
    linker = attention.linker_span(tokens)
    assert "".join(tokens[linker]) == "O=C([O-])c1ccc(C(=O)[O-])cc1"
    on_tokens = [
        shade for token, shade in zip(tokens[linker], shades[linker], strict=True) if token not in "=()1"
    ]
    circles = page.locator("ellipse").evaluate_all("all => all.map(circle => circle.getAttribute('style'))")
    on_atoms = [re.search(r"fill:#(\w{6})", style)[1] for style in circles]
    as_bytes = [
        np.frombuffer(bytes.fromhex("".join(each)), np.uint8).astype(int) for each in (on_tokens, on_atoms)
    ]
    assert len(on_atoms) == 12
    assert np.abs(as_bytes[0] - as_bytes[1]).max() <= 1


def test_a_plot_that_leaves_out_a_far_row_says_so(show, tmp_path):
    page = show(regression(tmp_path / "far", rows=300, error=np.append(np.zeros(299), 1_000)))
    assert "1 row beyond the axes" in labels_of(page, "Parity")
    assert row_of(page, "mof-299")[2] == "1,003"


def test_a_parity_plot_shows_points_until_they_are_too_many(show, tmp_path):
    for rows, labels in ((400, {"in domain", "out of domain"}), (1_500, {"rows"})):
        page = show(regression(tmp_path / str(rows), rows=rows))
        assert {"in domain", "out of domain", "rows"} & set(labels_of(page, "Parity")) == labels


def test_one_test_row_or_none_still_gives_a_page(show, tmp_path):
    page = show(regression(tmp_path / "one", rows=1, mofid=[None], _lo=[np.nan], _hi=[np.nan]))
    assert row_of(page, "mof-0")[1:3] == ["1.00", "1.25"]
    shutil.rmtree(tmp_path / "one/evaluation")
    page = show(tmp_path / "one")
    assert "No test predictions are stored" in page.inner_text("header")
    assert "0.250 eV" in page.inner_text(".headlines")


def test_wrong_calls_name_their_cause_and_write_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    for name in ("good", "mixed", "broken"):
        regression(tmp_path / name, name)
    shutil.copy("good/evaluation/test.parquet", "mixed/evaluation")
    Path("broken/evaluation/test.parquet").write_text("not Parquet")
    for models, out, cause in [
        ([], "a.html", "name a MODEL"),
        ("nothing", "a.html", "no model 'nothing'"),
        ("good", "labels.csv", "ends in .html"),
        ("good", "missing/a.html", "there is no folder"),
        ("mixed", "a.html", "another model's"),
        ("broken", "a.html", "is damaged"),
    ]:
        with pytest.raises(mofkit.InputError, match=cause):
            mofkit.report(models, out=out)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["broken", "good", "mixed"]


def test_scores_say_how_many_rows_are_in_domain_and_what_copies_add(show, tmp_path):
    folder = regression(tmp_path / "gap")
    content = json.loads((folder / "bundle.json").read_text())
    content["scores"] |= {"gap/copies": 3, "gap/without_copies/mae": 0.625}
    (folder / "bundle.json").write_text(json.dumps(content))
    page = show(folder)
    share, coverage = (cell.split() for cell in row_of(page, "gap")[-2:])
    assert (share[0], coverage[0]) == ("0.750", "1.00")
    assert float(share[1]) < 0.75 < float(share[3])
    assert "20 test rows are too few" in page.inner_text("#section-1-1")
    assert "0.625 eV" in row_of(page, "gap without copies of training MOFs (3)")
