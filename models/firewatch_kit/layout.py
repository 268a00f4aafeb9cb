"""Finds the pictures, label files and class names of a data set in any of the YOLO layouts."""

from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

PICTURE_SUFFIXES = {".avif", ".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
SPLIT_NAMES = {"train": ("train",), "val": ("val", "valid", "validation")}
NAME_LISTS = ("classes.txt", "obj.names", "*/classes.txt", "*/*/classes.txt")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def read_lines(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def files_in(folder: Path, suffixes: set[str]) -> list[Path]:
    """The matching files at any depth, except hidden ones such as macOS's `._` copies."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in suffixes)
    return sorted(path for path in found if "/." not in f"/{path.relative_to(folder).as_posix()}")


def in_labels_folder(path: Path) -> Path:
    """`path` with its last `images` turned into `labels`. A path without `images` is unchanged."""
    parts = list(path.parts)
    if "images" in parts:
        parts[-1 - parts[::-1].index("images")] = "labels"
    return Path(*parts)


def label_file(picture: Path) -> Path:
    return in_labels_folder(picture).with_suffix(".txt")


@dataclass(frozen=True)
class Layout:
    root: Path
    description: dict[str, Any]

    @classmethod
    def of(cls, data: Path) -> "Layout":
        """From a data set's folder, or from its YAML file."""
        if not data.exists():
            raise ValueError(f"{data} does not exist")
        files = [data] if data.is_file() else sorted(data.glob("[!.]*.y*ml"))
        if not files:
            return cls(data.absolute(), {})
        file, *others = [file for file in files if file.stem == "data"] or files
        if others:
            raise ValueError(f"{data} has several YAML files; give --data the one to use")
        try:
            description = yaml.safe_load(read_text(file))
        except (yaml.YAMLError, RecursionError) as error:
            raise ValueError(f"{file} is not valid YAML: {error}") from None
        if not isinstance(description, dict):
            raise ValueError(f"{file} should hold the keys train, val and names")
        # `path` often names a folder on the machine where the set was made.
        root = file.absolute().parent / str(description.get("path") or "")
        return cls(root if root.is_dir() else file.absolute().parent, description)

    def class_names(self) -> dict[int, str] | None:
        names = self.description.get("names")
        if names is None:
            file = next((file for name in NAME_LISTS for file in self.root.glob(name)), None)
            return None if file is None else dict(enumerate(read_lines(file)))
        if isinstance(names, list):
            return dict(enumerate(map(str, names)))
        if isinstance(names, dict) and all(str(key).isdecimal() for key in names):
            return {int(key): str(name) for key, name in names.items()}
        raise ValueError(f"names should be a list such as [fire, smoke], not {names!r}")

    def places(self, split: str) -> list[Path]:
        """The folders of a split's pictures, or the text files that list them."""
        names = SPLIT_NAMES[split]
        stated = next(filter(None, map(self.description.get, names)), None)
        if stated:
            entries = stated if isinstance(stated, list) else [stated]
            return [self.locate(self.root, str(entry)) for entry in entries]
        usual = [self.root / p for name in names for p in (f"images/{name}", f"{name}/images")]
        if found := next(filter(Path.is_dir, usual), None):
            return [found]
        raise ValueError(f"found neither {usual[0]} nor {usual[1]}, and no data.yaml names {split}")

    @staticmethod
    def locate(folder: Path, entry: str) -> Path:
        entry = PureWindowsPath(entry).as_posix()
        # For a folder beside the YAML file, Roboflow writes `../train` and CVAT `data/images`.
        usual = (folder / entry.removeprefix(prefix) for prefix in ("../", "data/"))
        return next(filter(Path.exists, usual), folder / entry)

    def pictures(self, split: str) -> list[Path]:
        pictures = []
        for place in self.places(split):
            if place.is_file():
                found = [self.locate(place.parent, line) for line in read_lines(place)]
            else:
                found = files_in(place, PICTURE_SUFFIXES)
            if not found:
                raise ValueError(f"no pictures in {place}")
            pictures += found
        return pictures

    def label_files(self, split: str) -> list[Path]:
        folders = map(in_labels_folder, filter(Path.is_dir, self.places(split)))
        files = (file for folder in folders for file in files_in(folder, {".txt"}))
        return [file for file in files if file.name != "classes.txt"]
