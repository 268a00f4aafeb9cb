"""Runs DINOv2 in PyTorch, as the detector's teacher and while the verifier's head is fitted."""

import torch
from torch import Tensor, nn

from .verifier.encoder_graph import PIXEL_MEAN, PIXEL_SPREAD


class Dinov2(nn.Module):
    def __init__(self, name: str, device: torch.device) -> None:
        """`name` is a folder, or a model's name on the Hugging Face hub."""
        super().__init__()
        try:
            from transformers import AutoModel
        except ImportError:
            raise ValueError("DINOv2 needs the kit's extra: firewatch-kit[teacher]") from None

        self.model = AutoModel.from_pretrained(name)
        if self.model.config.model_type != "dinov2":
            raise ValueError(f"{name} is no DINOv2 model; try facebook/dinov2-small")
        self.dtype = torch.float16 if device.type == "cuda" else torch.float32
        self.model.to(device, self.dtype).eval().requires_grad_(False)
        self.mean = torch.tensor(PIXEL_MEAN, device=device)[:, None, None]
        self.spread = torch.tensor(PIXEL_SPREAD, device=device)[:, None, None]

    @torch.no_grad()
    def forward(self, images: Tensor, depths: tuple[int, ...] = (-1,)) -> list[Tensor]:
        """For RGB in 0..1, the normalised tokens after each of `depths` layers. Token 0 is the
        class token, and the patches follow row by row."""
        with torch.autocast(images.device.type, enabled=False):
            pixels = ((images - self.mean) / self.spread).to(self.dtype)
            states = self.model(pixels, output_hidden_states=True).hidden_states
            return [self.model.layernorm(states[depth]).float() for depth in depths]
