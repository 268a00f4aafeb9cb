"""Proposes boxes in training scenes as the daemon would, and labels them from the true boxes."""

import math

import torch
from torch import Tensor
from torch.nn import functional
from ultralytics.utils.ops import xywh2xyxy

from .. import CLASSES, STRIDES, camera
from ..batches import Batch

UNKNOWN = -1
"""The label, beside 0 and 1, of a class that the true boxes leave in doubt."""
MATCH_IOU = 0.25
INSIDE_SHARE = 0.7
"""A candidate this far inside a true box matches it, if the detector sees the class there too."""
SEEN_SCORE = 0.1
"""From this score on, the detector counts as seeing a class in a candidate."""
VISIBLE_SCORE = 0.02
"""Below this score, a true box mostly holds a flame or smoke that the camera effects have erased.
Fitting on those boxes would teach the head that bare walls burn."""
REPEAT_IOU = 0.5
EASY_SCORE, EASY_SHARE = 0.03, 0.4
"""Of the candidates that show nothing and score under `EASY_SCORE`, this share is encoded."""


def detector_boxes(raw: Tensor) -> Tensor:
    """Scenes × 4 × 4: for each class the best box, however weak, and one drawn by its score."""
    scores = raw[:, 4:]
    drawn = (scores / torch.empty_like(scores).exponential_()).argmax(2)
    anchors = torch.cat([scores.argmax(2), drawn], 1)
    return xywh2xyxy(raw[:, :4].mT.take_along_dim(anchors[..., None], 1))


def boxes_at(centres: Tensor, least: float, most: float) -> Tensor:
    """Scenes × 1 × 4: a box of random size and shape, in pixels, around each centre."""
    side = torch.empty_like(centres[:, :1]).uniform_(math.log(least), math.log(most))
    half = (side + torch.empty_like(centres).uniform_(-0.35, 0.35)).exp() / 2
    return torch.cat([centres - half, centres + half], 1)[:, None]


def brightest_places(images: Tensor) -> Tensor:
    stride = STRIDES[0]
    brightness = functional.avg_pool2d(camera.luma(images), stride)
    cells = (brightness + 0.05 * torch.rand_like(brightness)).flatten(1).argmax(1)
    columns = brightness.shape[3]
    return (torch.stack([cells % columns, cells // columns], 1) + 0.5) * stride


def propose(images: Tensor, raw: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    """Each candidate's scene number, and its box in pixels. `raw` is the detector's output.

    The daemon also proposes bright places and places that changed, whatever the detector says, so
    each scene gets a box on its brightest place and one at random.
    """
    size = images.new_tensor([images.shape[3], images.shape[2]])
    anywhere = torch.rand(len(images), 2, device=images.device) * size
    side = max(images.shape[2:])
    bright = boxes_at(brightest_places(images), side / 64, side / 6)
    boxes = torch.cat([detector_boxes(raw), bright, boxes_at(anywhere, side / 16, 1.5 * side)], 1)
    scenes = torch.arange(len(images), device=images.device).repeat_interleave(boxes.shape[1])
    # Some scenes have dozens of true boxes, so about one is taken for each scene.
    counts = batch["batch_idx"].long().bincount()[batch["batch_idx"].long()]
    taken = torch.rand_like(batch["batch_idx"]) * counts < 1
    true = batch["bboxes"][taken]
    true = true + 0.1 * torch.randn_like(true) * true[:, 2:].tile(2)
    boxes = torch.cat([boxes.flatten(0, 1), xywh2xyxy(true) * size.tile(2)])
    scenes = torch.cat([scenes, batch["batch_idx"][taken].long()])
    return scenes, boxes.clamp(min=0).minimum(size.tile(2))


def areas(boxes: Tensor) -> Tensor:
    return (boxes[..., 2:] - boxes[..., :2]).clamp(min=0).prod(-1)


def intersections(boxes: Tensor, others: Tensor) -> Tensor:
    low = boxes[..., :2].maximum(others[..., :2])
    return areas(torch.cat([low, boxes[..., 2:].minimum(others[..., 2:])], -1))


def seen_scores(raw: Tensor, scenes: Tensor, boxes: Tensor) -> Tensor:
    """Candidates × classes: the detector's best score for a box centred in each candidate."""
    centres = raw[scenes, :2]
    inside = ((centres >= boxes[:, :2, None]) & (centres <= boxes[:, 2:, None])).all(1, True)
    return (raw[scenes, 4:] * inside).amax(2)


def label(scenes: Tensor, boxes: Tensor, seen: Tensor, batch: Batch) -> Tensor:
    """Candidates × classes: 1 where the box shows the class, 0 where not, or else `UNKNOWN`.
    `seen` is from `seen_scores`."""
    height, width = batch["pixels"].shape[1:3]
    true = xywh2xyxy(batch["bboxes"]) * boxes.new_tensor([width, height, width, height])
    shared = intersections(boxes[:, None], true) * (scenes[:, None] == batch["batch_idx"])
    area = areas(boxes)[:, None].clamp(min=1)
    is_class = batch["cls"] == torch.arange(len(CLASSES), device=boxes.device)[:, None]

    def most(by_true_box: Tensor) -> Tensor:
        return functional.pad(by_true_box[:, None] * is_class, (0, 1)).amax(2)

    iou, inside = most(shared / (area + areas(true) - shared)), most(shared / area)
    is_seen, is_visible = seen >= SEEN_SCORE, seen >= VISIBLE_SCORE
    present = ((iou >= MATCH_IOU) & is_visible) | ((inside >= INSIDE_SHARE) & is_seen)

    stride = STRIDES[0]
    x, y = ((boxes[:, :2] + boxes[:, 2:] - 1).clamp(min=0) / (2 * stride)).long().unbind(1)
    centre = scenes, y * (width // stride) + x
    # In a photograph of a fire, what the detector sees outside the boxes mostly lacks a label.
    is_complete = (batch["empty_row"][centre] >= 0) | batch["drawn_on"][scenes]
    absent = (inside == 0) & batch["known"][centre] & (is_complete[:, None] | ~is_seen)
    return torch.where(present, 1, torch.where(absent, 0, UNKNOWN))


def worth_encoding(scenes: Tensor, boxes: Tensor, seen: Tensor, labels: Tensor) -> Tensor:
    """The encoder takes most of the time, so it skips the candidates that have no label, those that
    repeat an earlier one, and most of the easy ones."""
    area, shared = areas(boxes), intersections(boxes[:, None], boxes)
    overlaps = shared / (area[:, None] + area - shared) > REPEAT_IOU
    is_repeat = (overlaps & (scenes[:, None] == scenes)).tril(-1).any(1)
    is_easy = (labels != 1).all(1) & (seen.amax(1) < EASY_SCORE)
    is_skipped = is_easy & (torch.rand_like(area) >= EASY_SHARE)
    return (labels != UNKNOWN).any(1) & ~is_repeat & ~is_skipped
