"""What every encoder in the registry must do."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from mofkit_data.mof import MOF
from mofkit_data.views import view
from mofkit_models.device import compile_parts
from mofkit_models.registry import ENCODERS
from mofkit_models.replay import shape_of
from tests.data.crystals import REWRITES
from tests.models.encoders import Workers, assert_near, build, embed, mofs, outcome, rows_of

EXACT = {"rtol": 1e-9, "atol": 1e-9}


@pytest.fixture(scope="module", params=[*ENCODERS, "bondnet with pores"])
def built(request):
    return build(request.param) if request.param in ENCODERS else build("bondnet", source="structure")


@pytest.fixture
def encoder(built):
    return deepcopy(built[0])


@pytest.fixture
def rows(built):
    return built[1]


def test_different_mofs_get_different_embeddings(encoder, rows):
    output = embed(encoder, rows)
    assert output.shape == (len(rows), encoder.embedding_width)
    assert torch.pdist(output).min() > 1e-3


def test_each_atom_or_token_gets_a_vector_of_its_own_mof_alone(encoder, rows):
    first, both = (encoder.encode(encoder.collate(rows[:count])) for count in (1, 2))
    assert_close(both.mofs, embed(encoder, rows[:2]))
    assert both.items.shape[1] == encoder.item_width and not torch.allclose(*first.items[:2])
    assert_close(first.items[:2], both.items[:2], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("chosen", [[3], [5, 4, 3, 2, 1, 0], [2, 0, 2], [1, 4] * 20])
def test_an_embedding_does_not_depend_on_its_batch(encoder, rows, chosen):
    assert_close(embed(encoder, rows.take(chosen)), embed(encoder, rows)[chosen], rtol=1e-5, atol=1e-5)


def test_a_slice_is_read_from_its_offset(encoder, rows):
    assert_close(embed(encoder, rows[2:5]), embed(encoder, rows.take([2, 3, 4])), rtol=0, atol=0)


def test_inference_mode_gives_the_same_numbers(encoder, rows):
    expected = embed(encoder, rows)
    with torch.inference_mode():
        assert_close(embed(encoder, rows), expected)


@pytest.mark.parametrize("count", [0, 1])
@pytest.mark.parametrize("training", [False, True])
def test_the_smallest_batches_reach_every_parameter(encoder, rows, count, training):
    output, gradients, state = outcome(encoder.train(training), rows[1 : 1 + count])
    assert output.shape == (count, encoder.embedding_width)
    assert all(tensor.isfinite().all() for tensor in [output, *gradients.values(), *state.values()])


def test_an_empty_batch_teaches_nothing(encoder, rows):
    _, gradients, state = outcome(encoder.train(), rows[:0])
    assert not any(gradient.any() for gradient in gradients.values())
    assert_close(state, encoder.state_dict())


@pytest.mark.parametrize(("precision", "share"), [("float32", 1e-4), ("bfloat16", 0.15)])
def test_lower_precision_follows_float64(encoder, rows, precision, share):
    expected, expected_gradients, _ = outcome(deepcopy(encoder).double().train(), rows)
    output, gradients, _ = outcome(encoder.train(), rows, precision)
    assert expected.dtype == torch.float64
    assert_near(output, expected, share / 5)
    assert_near(gradients, expected_gradients, share)


@pytest.mark.parametrize("rewrite", REWRITES)
def test_an_embedding_does_not_depend_on_how_the_crystal_is_written(encoder, rows, built, rewrite):
    config, rng = built[2], np.random.default_rng(0)
    if not any(view(name, **own).reads_structure(mofs()[0]) for name, own in config.views.items()):
        pytest.skip("this model does not read the structure")
    rewritten = rows_of(config, [MOF(rewrite(mof.structure, rng)) for mof in mofs()])
    # Rounding decides among grids that a crystal's symmetry all but makes equal.
    error = 1e-2 if "pores" in config.views else 1e-5
    assert_close(embed(encoder, rewritten), embed(encoder, rows), rtol=error, atol=error)


def test_rounding_up_to_few_shapes_changes_nothing(encoder, rows):
    rows = rows.take(np.arange(170) % len(rows))
    expected = outcome(encoder.double().train(), rows)
    encoder.few_shapes = True
    assert_close(outcome(encoder, rows), expected, **EXACT)


def test_batches_of_one_size_come_in_few_shapes(encoder, rows):
    if not encoder.replayable:
        pytest.skip("its steps are not replayed")
    encoder.few_shapes = True
    draws = np.random.default_rng(0).integers(len(rows), size=(100, 128))
    assert len({shape_of(encoder.collate(rows.take(drawn))) for drawn in draws}) <= 8


@pytest.mark.parametrize("cut", [0, 1, 3])
def test_two_workers_compute_what_one_does(encoder, rows, cut):
    encoder.double().train()
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(Workers(2).outcome, [0, 1], [encoder] * 2, [rows[:cut], rows[cut:]])
    output, gradients, state = outcome(encoder, rows)
    assert_close(torch.cat([first[0], second[0]]), output, **EXACT)
    assert_close({name: first[1][name] + second[1][name] for name in gradients}, gradients, **EXACT)
    assert_close([first[2], second[2]], [state, state], **EXACT)


def test_the_parts_that_a_gpu_compiles_trace_whole_and_compute_the_same(encoder, rows):
    expected = outcome(encoder.double().train(), rows)
    compile_parts(encoder, backend="eager", fullgraph=True)
    assert_close(outcome(encoder, rows), expected, **EXACT)
