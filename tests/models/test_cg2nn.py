import torch

from mofkit_data.mof import MOF
from mofkit_data.mofid import parse_mofid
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
    encoder, seen, _ = build("cg2nn", shapes=True, symmetry=False)
    learnt = gradients(encoder, embed(encoder, seen))
    assert all(gradient.any() for gradient in learnt.values())
    assert {name.partition(".")[0] for name in learnt} & {"shapes", "symmetry"} == {"shapes"}
