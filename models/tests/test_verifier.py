import os
import subprocess

import cv2
import onnxruntime
import pytest
import torch
from conftest import CHECKPOINT, MODELS, ROOT
from firewatch_kit import FIRE, SMOKE, lighting
from firewatch_kit.verifier import candidates, head
from firewatch_kit.verifier.candidates import UNKNOWN
from firewatch_kit.verifier.crops import cut_crops, squares_around
from firewatch_kit.verifier.encoder import load_encoder
from firewatch_kit.verifier.examples import Examples

FETCH, HEAD = ROOT / "deploy/fetch-encoder", MODELS / "verifier-head.onnx"
FLAME_BOX = torch.tensor([[0.555, 0.24, 0.695, 0.66]])


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    subprocess.run([FETCH, folder], check=True)
    return folder / "verifier-encoder.onnx"


def flame_crop(picture):
    images = torch.from_numpy(picture).permute(2, 0, 1)[None] / 255
    return cut_crops(images, torch.zeros(1), FLAME_BOX * torch.tensor(picture.shape[1::-1] * 2))


def test_the_encoder_has_the_interface_that_the_daemon_expects_and_its_licence(encoder):
    first, second = map(onnxruntime.InferenceSession, (encoder, HEAD))
    values = (
        *first.get_inputs(),
        *first.get_outputs(),
        *second.get_inputs(),
        *second.get_outputs(),
    )
    assert [(value.name, value.shape) for value in values] == [
        ("crop", [1, 3, 168, 168]),
        ("box", [1, 4]),
        ("features", [1, 1536]),
        ("features", [1, 1536]),
        ("scores", [1, 2]),
    ]
    assert "Apache License" in encoder.with_suffix(".LICENSE").read_text()


def test_other_weights_are_refused_and_the_old_encoder_stays(tmp_path):
    revision = next(line[9:] for line in FETCH.read_text().split() if line.startswith("revision="))
    (mirror := tmp_path / "facebook/dinov2-small/resolve" / revision).mkdir(parents=True)
    (mirror / "model.safetensors").write_text("other weights")
    (old := tmp_path / "verifier-encoder.onnx").write_text("old")
    environment = os.environ | {"HF_ENDPOINT": tmp_path.as_uri()}
    done = subprocess.run([FETCH, tmp_path], env=environment, capture_output=True, text=True)
    assert (done.returncode, old.read_text()) == (1, "old")
    assert "pinned checksum" in done.stderr


def test_the_int8_encoder_agrees_with_dinov2_in_pytorch(encoder, fire_picture):
    crops = flame_crop(fire_picture)[0].expand(3, -1, -1, -1)
    boxes = torch.tensor([[0.4, 0.3, 0.6, 0.7], [0, 0.8, 0.5, 1], [0.9, 0.1, 0.9, 0.1]])
    ours, theirs = (
        load_encoder(name, "cpu")(crops, boxes).view(3, 4, -1)
        for name in (str(encoder), "facebook/dinov2-small")
    )
    assert torch.cosine_similarity(ours, theirs, 2).min() > 0.95
    assert torch.cosine_similarity(ours[0], ours[1], 1).min() < 0.8


@pytest.mark.parametrize("light", lighting.ALTERATIONS)
def test_the_bundled_head_tells_the_burning_bin_from_the_quiet_one(encoder, light):
    encode, session, scores = (
        load_encoder(str(encoder), "cpu"),
        onnxruntime.InferenceSession(HEAD),
        [],
    )
    for name in ("fire", "quiet"):
        picture = cv2.imread(MODELS / f"self-test-{name}.jpg", cv2.IMREAD_COLOR_RGB)
        features = encode(*flame_crop(lighting.ALTERATIONS[light](picture)))
        scores.append(session.run(None, {"features": features.numpy()})[0][0])
    assert scores[0][FIRE] > 0.8
    assert scores[1].max() < 0.3


@pytest.mark.parametrize(
    ("box", "square"),
    [
        ((300, 100, 340, 200), (245, 75, 395, 225)),
        ((100, 100, 110, 110), (55, 55, 155, 155)),
        ((590, 0, 600, 10), (500, 0, 600, 100)),
        ((0, 0, 600, 360), (120, 0, 480, 360)),
    ],
)
def test_the_crop_is_the_square_that_the_daemon_cuts(box, square):
    assert squares_around(torch.tensor(box).float(), 600, 360).tolist() == pytest.approx(square)


def test_the_box_that_goes_with_a_crop_marks_the_same_pixels():
    random = torch.Generator().manual_seed(0)
    for _ in range(50):
        corner, size = (
            torch.randint(*span, [2], generator=random) for span in ((0, 200), (20, 99))
        )
        box, images = torch.cat([corner, corner + size]), torch.zeros(1, 3, 300, 320)
        images[..., box[1] : box[3], box[0] : box[2]] = 1
        (crop,), (fractions,) = cut_crops(images, torch.zeros(1), box[None].float())
        rows, columns = (crop[0] > 0.5).nonzero().T
        lit = torch.stack([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) / 168
        torch.testing.assert_close(lit, fractions, atol=0.012, rtol=0)


def test_a_flame_does_not_vouch_for_smoke_and_doubtful_labels_are_left_out():
    """Three 64-pixel scenes: a flame in the top left quarter, the same where smoke has no labels,
    and an empty picture. In each, the detector sees fire in the bottom right corner, and a trace
    of it at the top left."""
    batch = {
        "pixels": torch.zeros(3, 64, 64, 3),
        "batch_idx": torch.tensor([0.0, 1]),
        "cls": torch.tensor([FIRE, FIRE]),
        "bboxes": torch.tensor([[0.25, 0.25, 0.5, 0.5]] * 2),
        "known": torch.ones(3, 64, 2, dtype=torch.bool),
        "empty_row": torch.tensor([[-1], [-1], [0]]).expand(3, 64),
        "drawn_on": torch.zeros(3, dtype=torch.bool),
    }
    batch["known"][1, :, SMOKE] = False
    raw = torch.tensor([[56, 56, 8, 8, 0.5, 0], [8, 8, 8, 8, 0.05, 0]]).T.expand(3, 6, 2)
    flame, edge, beside, corner = (2, 2, 30, 34), (28, 0, 60, 30), (40, 0, 64, 30), (48, 48, 64, 64)
    invisible = (10, 2, 32, 32)
    scenes, boxes, expected = zip(
        (0, flame, [1, 0]),
        (0, invisible, [UNKNOWN, 0]),
        (0, edge, [UNKNOWN, 0]),
        (0, beside, [0, 0]),
        (0, corner, [UNKNOWN, 0]),
        (1, flame, [1, UNKNOWN]),
        (2, flame, [0, 0]),
        (2, corner, [0, 0]),
        strict=True,
    )
    scenes, boxes = torch.tensor(scenes), torch.tensor(boxes).float()
    labels = candidates.label(scenes, boxes, candidates.seen_scores(raw, scenes, boxes), batch)
    assert labels.tolist() == list(expected)


def test_the_encoder_skips_repeats_unlabelled_boxes_and_most_easy_ones():
    torch.manual_seed(0)
    box, near, far = (0, 0, 20, 20), (2, 0, 22, 20), (30, 30, 50, 50)
    rows = [
        (0, box, 0.02, [1, 0], True),
        (0, near, 0.02, [1, 0], False),
        (0, far, 0.5, [0, 0], True),
        (1, box, 0.02, [1, UNKNOWN], True),
        (1, far, 0.5, [UNKNOWN, UNKNOWN], False),
    ]
    easy = [(scene, box, 0.01, [0, 0], False) for scene in range(2, 502)]
    scenes, boxes, seen, labels, expected = map(torch.tensor, zip(*rows, *easy, strict=True))
    kept = candidates.worth_encoding(scenes, boxes.float(), seen[:, None], labels)
    assert kept[: len(rows)].equal(expected[: len(rows)])
    assert kept[len(rows) :].float().mean() == pytest.approx(candidates.EASY_SHARE, abs=0.07)


def test_the_saved_head_has_learned_each_class_from_its_known_labels(tmp_path):
    torch.manual_seed(0)
    truth = torch.rand(4000, 2) < 0.3
    features = torch.randn(4000, 8) * 0.1 + 50
    features[:, :2] += truth
    labels = truth.long().masked_fill(truth & (torch.rand(4000, 2) < 0.8), UNKNOWN)
    head.fit(Examples(features, labels)).save(path := tmp_path / "head.onnx")
    session = onnxruntime.InferenceSession(path)
    scores = [session.run(None, {"features": row[None].numpy()})[0][0] for row in features[:50]]
    assert [(row > 0.5).tolist() for row in scores] == truth[:50].tolist()


def test_a_site_fits_the_bundled_head_further_and_scores_it(tmp_path, kit, encoder):
    models = ("--encoder", encoder, "--detector", CHECKPOINT)
    counts = kit("fit-verifier", tmp_path / "site.onnx", "--start", HEAD, "--crops", 60, *models)
    assert min(counts["fire"], counts["not_fire"]) > 5
    before, after = (head.Head.read(p).output.weight for p in (HEAD, tmp_path / "site.onnx"))
    assert 0 < (after - before).norm() < 0.3 * before.norm()
    strictest = kit("eval-verifier", tmp_path / "site.onnx", *models)
    assert (strictest["fire_found"], strictest["empty_flagged_as_fire"]) == ("1 of 1", "0 of 1")


def test_a_wrong_file_is_refused_with_its_cause(tmp_path, kit, encoder):
    head.Head(8).save(narrow := tmp_path / "narrow.onnx")
    for head_file, encoder_file, cause in (
        (narrow, encoder, "takes 8 features, and the encoder gives 1536"),
        (CHECKPOINT, encoder, "not a verifier's head"),
        (encoder, encoder, "not a verifier's head"),
        (HEAD, HEAD, "not the verifier's encoder"),
        (HEAD, tmp_path / "absent.onnx", "not a working ONNX graph"),
    ):
        with pytest.raises(SystemExit, match=cause):
            kit("eval-verifier", head_file, "--encoder", encoder_file, "--detector", CHECKPOINT)
