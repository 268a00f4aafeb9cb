import itertools
import threading

import cv2
import numpy as np
import torch
from firewatch_kit import FIRE, SMOKE, batches, camera, schedule
from firewatch_kit.batches import Batches
from firewatch_kit.compose import Composer
from firewatch_kit.dataset import Sample, read_split
from firewatch_kit.scene import Scene

BLACK = np.zeros((64, 64, 3), np.uint8)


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


def test_boxes_and_the_smoke_mask_follow_the_picture(data):
    sample = half_lit(data / "images/train/fire.jpg", False)
    composer = Composer([sample])
    for _ in range(30):
        scene = Scene(np.full((128, 192, 3), 114, np.uint8))
        composer.place(scene, (37, 0, 170, 100), sample, 1.1)
        left, top, right, bottom = scene.boxes[0, 1:].round().astype(int)
        assert scene.pixels[top:bottom, left:right].mean() > 240
        known, _ = Batches(composer, 192, 2).anchors(scene)
        is_padding = scene.pixels[4::8, 4::8, 0] == 114
        assert (known[: 16 * 24, SMOKE] == is_padding.ravel()).all()


def test_the_canvases_hold_the_shapes_of_a_dozing_and_an_awake_camera():
    assert {(448, 256), (640, 384)} <= {schedule.canvas(step, 448) for step in range(10)}


def test_camera_effects_keep_pictures_in_range_and_make_some_flames_white(fire_picture):
    torch.manual_seed(0)
    images = torch.from_numpy(cv2.resize(fire_picture, (96, 64))).permute(2, 0, 1) / 255
    in_box = torch.zeros(200, 1, 64, 96)
    in_box[..., 14:44, 52:68] = 1
    shown = camera.simulate(images.expand(200, -1, -1, -1), in_box)
    assert ((shown >= 0) & (shown <= 1)).all()
    is_grey = (shown.amax(1) - shown.amin(1)).amax((1, 2)) < 0.01
    assert 50 < is_grey.sum() < 90
    is_flame = (images[0] > 0.9) & (images[2] < 0.4)
    is_white = shown[:, :, is_flame].mean(2).amin(1) > 0.85
    assert 15 < (is_white & ~is_grey).sum() < 60


def test_a_slow_source_is_replayed_and_none_of_its_batches_is_lost(monkeypatch):
    monkeypatch.setattr(batches, "REPLAY_BATCHES", 3)
    ready = threading.Event()

    def source():
        yield from range(3)
        ready.wait()
        yield from itertools.count(3)

    stream = batches.replay_while_waiting(source())
    waiting = list(itertools.islice(stream, 9))
    ready.set()
    assert waiting == [0, 1, 2] * 3
    assert set(itertools.takewhile(lambda batch: batch < 6, stream)) >= {3, 4, 5}


def test_empty_pictures_that_fool_the_network_come_back_more_often(data):
    composer = Composer([Sample(data, np.zeros((0, 5)), True, 64, BLACK) for _ in range(10)])
    composer.hardness[:] = torch.tensor([0.6] + [0.0] * 9)
    draws = [composer.pick_empty() for _ in range(500)]
    assert draws.count(composer.empty[0]) > 250
    assert len(set(draws)) == 10
