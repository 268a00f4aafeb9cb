import numpy as np
import torch
from firewatch_kit import FIRE, SMOKE
from firewatch_kit.batches import Batches
from firewatch_kit.compose import Composer
from firewatch_kit.dataset import Sample, read_split
from firewatch_kit.scene import Scene
from firewatch_kit.teacher import STRIDE, Teacher


def half_lit(path, smoke_labelled):
    """White on the left, where its box is."""
    pixels = np.zeros((128, 128, 3), np.uint8)
    pixels[:, :64] = 255
    return Sample(path, np.float32([[FIRE, 0, 0, 0.5, 1]]), smoke_labelled, 128, pixels)


def test_every_box_lies_in_its_scene(data):
    composer = Composer(read_split(data, "train", 160))
    boxes = np.vstack([composer.scene(160, 64).boxes for _ in range(400)])
    assert set(boxes[:, 0]) == {FIRE, SMOKE}
    assert (boxes[:, 1:3] >= 0).all()
    assert (boxes[:, 1:3] < boxes[:, 3:]).all()
    assert (boxes[:, 3:] <= (160, 64)).all()


def test_boxes_features_and_the_smoke_mask_follow_the_picture(data, monkeypatch):
    sample, grid = half_lit(data / "images/train/fire.jpg", False), -torch.ones(14, 14, 1)
    grid[:, :7] = 1
    monkeypatch.setattr(Teacher, "describe", lambda *_: None)
    monkeypatch.setattr(Teacher, "grid", lambda *_: grid)
    composer, teacher = Composer([sample]), Teacher("any", [sample], data, "cpu")
    for _ in range(30):
        scene = Scene(np.full((128, 192, 3), 114, np.uint8))
        composer.place(scene, (37, 0, 170, 100), sample, 1.1)
        centres = scene.pixels[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE, 0]
        lesson = teacher.lesson(scene)[0].numpy()
        assert (centres[lesson > 0.9] > 200).all()
        assert (centres[lesson < -0.9] < 50).all()
        assert (centres[lesson == 0] == 114).all()
        left, top, right, bottom = scene.boxes[0, 1:].round().astype(int)
        assert scene.pixels[top:bottom, left:right].mean() > 240
        known, _ = Batches(composer, None, 192, 2).anchors(scene)
        assert (known[16 * 24 :][: 8 * 12, SMOKE].numpy() == (lesson == 0).ravel()).all()


def test_empty_pictures_that_fool_the_network_come_back_more_often(data):
    composer = Composer([Sample(data, np.zeros((0, 5)), True, 64) for _ in range(10)])
    composer.hardness[:] = torch.tensor([0.6] + [0.0] * 9)
    draws = [composer.draw_empty() for _ in range(500)]
    assert draws.count(composer.empty[0]) > 250
    assert len(set(draws)) == 10
