import numpy as np
import torch

from mofkit_data.chem.block_marks import STEPS, marks_of
from mofkit_data.chem.block_shape import block_shape
from mofkit_data.chem.mofid import parse_mofid
from mofkit_data.mof import MOF
from mofkit_models.encoders.cg2nn.features import MARKS, MOL2VEC, substructure_ranks
from tests.models.encoders import build, embed, gradients, rows_of

LINKERS = ["OC(=O)c1ccc(cc1)C(=O)O", "OC(=O)c1cc(cc(c1)C(=O)O)C(=O)O", "OC(=O)c1cccnc1"]


def rows(config, texts):
    return rows_of(config, [MOF(given_mofid=parse_mofid(text)) for text in texts])


def test_each_node_is_joined_to_each_linker_of_its_own_mof():
    encoder, _, config = build("cg2nn")
    batch = encoder.collate(rows(config, [".".join(["[Zn]", "[Cu]", *LINKERS]), "[Co].OC=O"]))
    source, target = batch["edges"]
    assert len(set(zip(source.tolist(), target.tolist(), strict=True))) == len(source) == 2 * (2 * 3 + 1)
    assert (batch["is_node"][source] != batch["is_node"][target]).all()
    assert (batch["mof"][source] == batch["mof"][target]).all()


def test_the_symmetry_network_learns_the_counts_whatever_the_main_loss_is():
    encoder, _, config = build("cg2nn", width=8)
    batch = encoder.collate(rows(config, [f"[Zn].{linker}" for linker in LINKERS]))
    optimiser = torch.optim.Adam(encoder.parameters(), 0.02)
    for _ in range(25):
        optimiser.zero_grad()
        (0 * encoder(batch).sum()).backward()
        optimiser.step()
    counts = encoder.symmetry.count(encoder.symmetry.hidden(batch["substructures"])).argmax(1) + 1
    assert counts[~batch["is_node"]].tolist() == [2, 3, 1]


def test_with_shapes_and_without_symmetry_every_weight_still_learns():
    encoder, seen, _ = build("cg2nn", shapes=True, symmetry=False, mol2vec=False)
    learnt = gradients(encoder, embed(encoder, seen))
    assert all(gradient.any() for gradient in learnt.values())
    assert {name.partition(".")[0] for name in learnt} & {"shapes", "symmetry"} == {"shapes"}


def test_a_substructure_that_the_table_lacks_has_no_rank():
    codes = np.load(MOL2VEC)["codes"].tolist()
    asked = torch.tensor([codes[7], 0, codes[0], 2**31 - 1, codes[-1], codes[7] + 1])
    assert substructure_ranks(asked).tolist() == [8, 0, 1, 0, len(codes), 0]


def test_like_linkers_have_like_embeddings():
    encoder, _, config = build("cg2nn")
    linkers = [LINKERS[0], "OC(=O)c1ccc(c(F)c1)C(=O)O", "n1ccc(cc1)c1ccncc1", "n1ccc(cc1)C=Cc1ccncc1"]
    batch = encoder.collate(rows(config, [f"[Zn].{linker}" for linker in linkers]))
    vectors = encoder.substructures(batch["substructures"])[~batch["is_node"]]
    assert (vectors @ vectors.T).fill_diagonal_(0).argmax(1).tolist() == [1, 0, 3, 2]


def test_counts_tell_a_node_by_its_metals_and_not_by_what_caps_them():
    encoder, _, config = build("cg2nn")
    batch = encoder.collate(
        rows(config, [f"{node}.OC=O" for node in ("[Zn]", "[OH2][Zn][OH2]", "Zn4O", "[Cu]")])
    )
    seen = encoder.counts(batch)[batch["is_node"]]
    metal, steps = seen.tensor_split([encoder.elements.shape[1]], 1)
    torch.testing.assert_close(metal, encoder.elements[[30, 30, 30, 29]])
    # The steps that the metals, the other atoms and the nodes of the MOF exceed.
    assert steps[:, :18].view(4, 3, 6).sum(2).tolist() == [[1, 0, 1], [1, 2, 1], [4, 1, 1], [1, 0, 1]]


def test_every_mark_of_a_block_reaches_the_network():
    encoder, _, config = build("cg2nn")
    blocks = ["[Cu][Cu]", "OC(=O)c1cccc(c1)C(=O)O"]
    node, linker = shapes = [block_shape(block) for block in blocks]
    assert set(STEPS) <= {*node.measures, *linker.measures}
    batch = encoder.collate(rows(config, [".".join(blocks)]))
    seen = encoder.counts(batch)[(~batch["is_node"]).argsort(), -MARKS:] > 0
    assert seen.tolist() == [marks_of(shape) for shape in shapes]
    names = np.array([name for name, steps in STEPS.items() for _ in steps])
    exceeded = names[seen[1, : len(names)].numpy()].tolist()
    # Isophthalate has two carboxylates, four bonds apart, and bends by 60 degrees.
    assert [exceeded.count(name) for name in ("carboxylate", "mean bonds", "mean most_bent")] == [2, 1, 2]
