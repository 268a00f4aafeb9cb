import copy

import pytest
import torch
from firewatch_kit import checkpoint, export, network
from firewatch_kit.aifi import AIFIRepBN, RepBN, position_code
from firewatch_kit.checkpoint import Checkpoint
from firewatch_kit.convnext import ResponseNorm
from firewatch_kit.dbb import DiverseBranch
from firewatch_kit.network import Design
from safetensors.torch import save_file
from torch import nn
from ultralytics.nn.modules import Conv
from ultralytics.nn.tasks import DetectionModel


@pytest.fixture(autouse=True)
def no_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def as_if_trained(module, inputs, eta=0.35):
    """No weight stays at its neutral start, and each batch norm has statistics of its own."""
    for weight in module.parameters():
        if weight.requires_grad:
            weight.add_(torch.randn_like(weight) * (0.03 if weight.ndim > 1 else 0.2))
    for part in module.modules():
        if isinstance(part, RepBN):
            part.strength.fill_(eta)
        if isinstance(part, nn.BatchNorm1d | nn.BatchNorm2d):
            part.momentum = 1
    module.train()(inputs)
    return module.eval()


def kinds(module):
    return [type(part) for part in module.modules()]


@pytest.mark.parametrize("channels", [256, 512])
@pytest.mark.parametrize("eta", [0, 0.35, -0.2])
def test_the_repbn_fold_is_exact(channels, eta):
    features = torch.rand(2, channels, 6, 10) * 3
    block = as_if_trained(AIFIRepBN(channels), features, eta)
    export.fold_blocks(folded := copy.deepcopy(block))
    assert nn.BatchNorm1d not in kinds(folded)
    assert isinstance(folded.norm1, nn.LayerNorm) == (eta == 0)
    torch.testing.assert_close(folded(features), block(features), atol=2e-5, rtol=1e-5)


@pytest.mark.parametrize("size", [3, 5])
@pytest.mark.parametrize("shape", [(9, 7), (2, 3), (1, 1)])
def test_the_dbb_merge_is_exact_up_to_the_borders(size, shape):
    block = DiverseBranch(Conv(8, 8, size, act=False))
    as_if_trained(block, torch.rand(4, 8, 9, 9) + 1)
    merged, features = block.folded(), torch.rand(2, 8, *shape) + 1
    assert kinds(merged) == [nn.Sequential, nn.Conv2d, nn.Identity]
    torch.testing.assert_close(merged(features), block(features), atol=2e-5, rtol=1e-5)
    assert all(branch(features).abs().max() > 0.05 for branch in (block.deep, block.pooled))


@pytest.mark.parametrize("family", network.FAMILIES)
def test_a_whole_folded_network_gives_the_same_output(family):
    images = torch.rand(4, 3, 128, 160)
    model = as_if_trained(network.build(Design(family)), images)
    folded = export.fold(model)
    assert not {nn.BatchNorm1d, nn.BatchNorm2d} & set(kinds(folded))
    error = (folded(images[:1]) - model(images[:1])[0]).abs()
    assert error[:, 4:].max() < 1e-4
    assert error[:, :4].max() < 0.1


@pytest.mark.parametrize("channels", [256, 512])
def test_a_new_attention_block_passes_loaded_features_through(channels):
    features = nn.Conv2d(100, channels, 1)(torch.randn(4, 100, 12, 12)).relu()
    block = AIFIRepBN(channels).eval()
    block.pass_through(features)
    assert torch.corrcoef(torch.stack([block(features).flatten(), features.flatten()]))[0, 1] > 0.9


def test_the_position_code_spans_minus_one_to_one_on_each_axis():
    code = position_code(torch.zeros(1, 256, 3, 5)).reshape(3, 5, 4, 64)
    torch.testing.assert_close(code[1, :, 0, 0], torch.linspace(-1, 1, 5).sin())
    torch.testing.assert_close(code[:, 2, 3, 32], (torch.linspace(-1, 1, 3) / 100).cos())


def test_the_response_norm_scales_by_relative_l2_norms():
    norm, x = ResponseNorm(2), torch.tensor([[[[3.0, 9.0], [4.0, 12.0]]]])
    norm.weight.fill_(1)
    torch.testing.assert_close(norm(x), x * torch.tensor([1 + 5 / 10, 1 + 15 / 10]))


@pytest.mark.parametrize("family", network.FAMILIES)
def test_new_or_bypassed_blocks_leave_every_layer_reading_what_it_did(family):
    stock, images = network.stock(Design(family)).train(), torch.rand(2, 3, 64, 96)
    grown = network.add_blocks(copy.deepcopy(stock), Design(family))
    if family == "yolov8":
        network.bypass_block(grown)
    torch.testing.assert_close(grown(images)["boxes"], stock(images)["boxes"], atol=1e-3, rtol=0)


def test_nothing_reads_sppf_except_through_the_block():
    sources = [layer.f for layer in network.build(Design()).model if isinstance(layer.f, list)]
    assert sources == [[-1, 6], [-1, 4], [-1, 13], [-1, 10], [16, 19, 22]]


@pytest.mark.parametrize(
    "design",
    [Design("yolov8", "x"), Design("yolov8", "m", plain=True), Design("yolov5", "s")],
    ids=str,
)
def test_a_checkpoint_tells_its_design(design, tmp_path):
    checkpoint.save(network.build(design), tmp_path / "weights", 960, {})
    stored = Checkpoint.read(tmp_path / "weights")
    assert (stored.design, stored.side) == (design, 960)


def test_a_checkpoint_that_states_no_size_is_for_640(tmp_path):
    save_file(network.build(Design()).state_dict(), tmp_path / "weights", {"run": "{}"})
    stored = Checkpoint.read(tmp_path / "weights")
    assert stored.side == 640
    assert nn.SiLU not in kinds(stored.model())


@pytest.mark.parametrize("family", network.FAMILIES)
def test_weights_for_eighty_classes_start_all_but_the_scores(family, tmp_path):
    coco = DetectionModel(f"{family}n.yaml", verbose=False)
    torch.save({"model": copy.deepcopy(coco).half(), "ema": None}, tmp_path / "coco.pt")
    model = Checkpoint.read(tmp_path / "coco.pt").extended_to(
        Design(family), torch.rand(2, 3, 64, 64)
    )
    for ours, theirs in (
        (model.model[-2].cv1, coco.model[-2].cv1),
        (model.model[-1].cv2[2][0], coco.model[-1].cv2[2][0]),
    ):
        assert ours.conv.weight.equal(theirs.conv.weight.half().float())
    assert model(torch.rand(1, 3, 64, 64))[0].shape[1] == 4 + 2
