import shutil
from random import Random

import numpy as np
import pytest
from conftest import FLAME
from firewatch_kit.dataset import read_split
from firewatch_kit.labels import map_classes, parse_row

CLEAN = [[[0, 0.555, 0.34, 0.695, 0.66]], []]


def assert_reads_as_clean(data):
    boxes = [sample.boxes.astype(float).round(4).tolist() for sample in read_split(data, "val", 64)]
    assert boxes == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff0 {FLAME}\r\n\r\n",
        f"  0.0\t{FLAME.replace(' ', '  ')}",
        f"0 {FLAME}\n0 {FLAME}\n1 0.5 0.5 0 0",
        "0 0.555 0.66 0.6 0.34 0.695 0.66",
    ],
)
def test_a_label_file_reads_alike_however_it_was_saved(data, text):
    (data / "labels/val/fire.txt").write_text(text)
    (data / "labels/val/quiet.txt").unlink()
    (data / "labels/val/._fire.txt").write_bytes(b"\0\5")
    assert_reads_as_clean(data)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("data.yaml", "path: /elsewhere\nval: images/val\nnames: {0: smoke, 1: Fire, 2: other}"),
        ("data.yaml", "val: [images\\val]\nnames: [Smoke, flame, other]"),
        ("data.yaml", "val: val.txt\nnames: [smoke, fire, other]"),
        ("site.yml", "names: [smoke, fire, other]"),
        ("labels/val/classes.txt", "smoke\r\nfire\r\nother\r\n"),
    ],
)
def test_classes_in_another_order_are_taken_by_name_with_a_message(data, caplog, file, text):
    (data / file).write_text(text)
    (data / "val.txt").write_text("./images/val/fire.jpg\ndata/images/val/quiet.jpg\n")
    (data / "labels/val/fire.txt").write_text(f"1 {FLAME}\n2 0.5 0.5 0.1 0.1\n")
    assert_reads_as_clean(data)
    assert "class order" in caplog.text
    assert "left out: other" in caplog.text


def test_the_roboflow_layout(data):
    for kind in ("images", "labels"):
        shutil.move(data / kind / "val", data / "valid" / kind)
    assert_reads_as_clean(data)
    (data / "set.yaml").write_text("val: ../valid/images\nnames: ['fire', 'smoke']")
    assert_reads_as_clean(data / "set.yaml")


def test_smoke_is_unknown_where_no_box_or_the_index_says_so(data):
    def labelled():
        return [sample.smoke_labelled for sample in read_split(data, "train", 64)]

    assert labelled() == [False, True]
    (data / "labels/train/fire.txt").write_text(f"0 {FLAME}\n1 0.2 0.2 0.1 0.1")
    (data / "index.csv").write_text("file,camera\n")
    assert labelled() == [True, True]
    (data / "index.csv").write_text("Name, smoke_labelled\nfire,1\nquiet.jpg,0\n")
    assert labelled() == [True, False]


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("labels/train/lost.txt", f"0 {FLAME}", "lost.txt has no picture"),
        ("data.yaml", "train: labels/train/fire.txt", "is missing"),
        ("images/train/quiet.jpg", "text", "quiet.jpg is not a readable picture"),
        ("labels/train/fire.txt", f"1 {FLAME}", "class order looks swapped"),
        ("data.yaml", "names: [smoke, fire]", "class order looks swapped"),
        ("labels/train/fire.txt", "\n0 0.9 0.5 0.4 0.2", "fire.txt, line 2: the box reaches out"),
        ("labels/train/fire.txt", "0 400 180 90 115", "not pixels"),
        ("labels/train/fire.txt", "0 nan 0.5 0.1 0.1", "outside the picture"),
        ("labels/train/fire.txt", "0 0.5 0.5 -0.1 0.1", "negative size"),
        ("labels/train/fire.txt", "0 0,5 0,5 0,1 0,1", "decimal points"),
        ("labels/train/fire.txt", f"2 {FLAME}", "class 2 has no name"),
        ("labels/train/fire.txt", "\xff\xfe0\0", "save it as UTF-8"),
        ("labels/train/fire.txt", "", "no train picture has a box"),
        ("data.yaml", "names: [cat, dog]", "is fire"),
        ("data.yaml", "names: [Large fire, smoke]", "call .'Large fire'. fire or smoke"),
        ("data.yaml", "names: [fire", "not valid YAML"),
        ("index.csv", "name;smoke_labelled", "separated by commas"),
    ],
)
def test_a_faulty_data_set_is_refused_before_any_training(kit, data, file, content, cause):
    (data / file).write_text(content, "latin-1")
    with pytest.raises(SystemExit, match=cause):
        kit("train", "--out", data / "run", "--epochs", 1)
    assert not (data / "run").exists()


def test_any_line_gives_a_sound_box_or_a_message():
    random, words = Random(0), ["0", "1", "0.3", "0.5", "0.99", "-0.01", "1e9", "nan", "inf", "x"]
    boxes = []
    for _ in range(5000):
        line = " ".join(
            random.choices(words, [9, 9, 9, 9, 9, 1, 1, 1, 1, 1], k=random.randint(1, 8))
        )
        try:
            boxes += filter(None, [parse_row(line, map_classes(None))])
        except ValueError as error:
            assert any(word in str(error) for word in ("expected", "box", "class"))
    low, high = np.array(boxes)[:, 1:3], np.array(boxes)[:, 3:]
    assert len(boxes) > 50
    assert ((low >= 0) & (low < high) & (high <= 1)).all()
