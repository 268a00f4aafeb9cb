"""Camera streams for the benchmarks, made from a clip of traffic and kept in target/bench."""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

from rig import ROOT, ffmpeg

CACHE = ROOT / "target/bench"
ULTRALYTICS: list[str | Path] = [sys.executable, ROOT / "benches/ultralytics_peer.py"]
KILOBITS = {"640x360": 800, "1920x1080": 4000, "3840x2160": 8000}


@dataclass(frozen=True)
class Footage:
    clips: Path
    size: str
    keyframes_s: int
    traffic: str

    @staticmethod
    def add_options(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--clips", type=Path, required=True, help="the labelled clips' folder")
        parser.add_argument("--size", choices=KILOBITS, default="1920x1080", help="4K is H.265")
        parser.add_argument("--keyframes", type=int, default=2, metavar="SECONDS")
        parser.add_argument("--traffic", default="london_junction_1", help="the quiet clip")

    @staticmethod
    def from_options(args: argparse.Namespace) -> "Footage":
        return Footage(args.clips.resolve(), args.size, args.keyframes, args.traffic)

    @property
    def codec(self) -> str:
        return "h265" if self.size == "3840x2160" else "h264"

    def encode(self, name: str, inset: str = "", from_s: float = 0) -> Path:
        """The traffic clip at 25 frames a second, with sensor noise.

        If `inset` is given, a clip of a fire goes through that ffmpeg filter, and is laid over the
        road from `from_s` on.
        """
        target = CACHE / f"{self.traffic}-{name}-{self.size}-{self.keyframes_s}-{self.codec}.mp4"
        if target.exists():
            return target
        CACHE.mkdir(parents=True, exist_ok=True)
        graph = f"[0]scale={self.size},setsar=1,fps=25"
        if inset:
            width = int(self.size.split("x")[0]) // 3
            graph += f"[road];[1]{inset},scale={width}:-2[inset];"
            graph += f"[road][inset]overlay=W/2:H/4:enable='gte(t,{from_s})'"
        rate, group = f"{KILOBITS[self.size]}k", 25 * self.keyframes_s
        encoder = {
            "h264": "-preset veryfast -sc_threshold 0",
            "h265": "-c:v libx265 -preset ultrafast -x265-params log-level=none:open-gop=0",
        }[self.codec]
        ffmpeg(
            partial := CACHE / "partial.mp4",
            *("-stream_loop -1 -i", self.clips / f"{self.traffic}.mp4"),
            *("-stream_loop -1 -i", self.clips / "roadside_car_fire.mp4"),
            f"-filter_complex {graph},noise=alls=6:allf=t -t {max(8, self.keyframes_s)}",
            f"{encoder} -bf 0 -g {group} -b:v {rate} -maxrate {rate} -bufsize {rate}",
        )
        return partial.replace(target)

    def quiet(self) -> Path:
        return self.encode("quiet")

    def fire(self, from_s: float) -> Path:
        return self.encode(f"fire{from_s}", "null", from_s)

    def look_alike(self) -> Path:
        """The road with a still picture of a fire, which wakes the camera but must not alarm."""
        return self.encode("poster", "trim=end_frame=1")

    def quiet_for(self, seconds: float) -> Path:
        quiet = self.quiet()
        return ffmpeg(
            CACHE / f"long-{quiet.name}", "-stream_loop -1 -i", quiet, f"-c copy -t {seconds}"
        )
