import copy

import pytest
import torch
from firewatch_kit import network
from firewatch_kit.aifi import AIFIRepBN, position_code


@pytest.mark.parametrize("channels", [256, 512])
@pytest.mark.parametrize("eta", [0, 0.35, -0.2])
def test_the_fold_is_exact(channels, eta):
    torch.manual_seed(0)
    block, features = AIFIRepBN(channels), torch.rand(2, channels, 6, 10) * 3
    with torch.no_grad():
        for weight in block.parameters():
            weight.add_(torch.randn_like(weight) * (0.05 if weight.ndim > 1 else 0.3))
        for norm in (block.norm1, block.norm2):
            norm.strength.fill_(eta)
        for _ in range(20):
            block(features)
        folded = copy.deepcopy(block.eval())
        folded.fold()
        assert not any(isinstance(m, torch.nn.BatchNorm1d) for m in folded.modules())
        assert isinstance(folded.norm1, torch.nn.LayerNorm) == (eta == 0)
        torch.testing.assert_close(folded(features), block(features), atol=2e-5, rtol=1e-5)


def test_the_position_code_spans_minus_one_to_one_on_each_axis():
    code = position_code(torch.zeros(1, 256, 3, 5)).reshape(3, 5, 4, 64)
    torch.testing.assert_close(code[1, :, 0, 0], torch.linspace(-1, 1, 5).sin())
    torch.testing.assert_close(code[:, 2, 3, 32], (torch.linspace(-1, 1, 3) / 100).cos())


def test_with_the_block_bypassed_every_layer_reads_what_it_did():
    stock, images = network.stock().train(), torch.rand(2, 3, 64, 96)
    bypassed = network.bypass_block(network.insert_block(copy.deepcopy(stock)))
    torch.testing.assert_close(bypassed(images)["boxes"], stock(images)["boxes"])


def test_nothing_reads_sppf_except_through_the_block():
    sources = [layer.f for layer in network.build().model if isinstance(layer.f, list)]
    assert sources == [[-1, 6], [-1, 4], [-1, 13], [-1, 10], [16, 19, 22]]
