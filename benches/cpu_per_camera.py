"""The CPU and memory that one camera costs under firewatchd and under Ultralytics.

Both watch the same RTSP stream at the same time, five frames a second, each on a core of its own.
They then swap cores.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
WORK = ROOT / "target/bench"
PEER: list[str | Path] = [sys.executable, ROOT / "benches/peer.py"]
SETTLE_S = 10


class Contender:
    def __init__(self, name: str, command: list[str | Path], core: int, stack: ExitStack) -> None:
        self.name, self.log = name, WORK / f"{name}.log"
        child = subprocess.Popen(
            ["taskset", "-c", str(core), *command],
            stdout=stack.enter_context(self.log.open("w")),
            stderr=subprocess.STDOUT,
            env={**os.environ, "RUST_LOG": "info,firewatchd::daemon::post=debug"},
        )
        stack.callback(child.wait)
        stack.callback(child.kill)
        self.child, self.process = child, psutil.Process(child.pid)

    def reading(self) -> tuple[float, int]:
        """CPU seconds and analysed frames so far."""
        if self.child.poll() is not None:
            sys.exit(f"{self.name} stopped; see {self.log}")
        return sum(self.process.cpu_times()[:2]), self.log.read_text().count("analysed")


def start_camera(args: argparse.Namespace, stack: ExitStack) -> str:
    width, height = map(int, args.size.split("x"))
    bits = max(800_000, 2 * width * height)
    coding = (
        f"-an -vf scale={width}:{height},setsar=1,fps=25,noise=alls=6:allf=t -preset veryfast -bf 0"
    )
    encode = f"{coding} -t 10 -g 50 -b:v {bits} -maxrate {bits} -bufsize {bits} once.mp4"
    repeat = f"-i once.mp4 -c copy -t {args.seconds + 120} stream.mp4"
    for words in (["-i", args.clip.resolve(), *encode.split()], repeat.split()):
        subprocess.run(
            ["ffmpeg", "-v", "error", "-y", "-stream_loop", "-1", *words], cwd=WORK, check=True
        )
    pipeline = "s=filesrc location=stream.mp4 ! qtdemux ! h264parse ! rtph264pay name=pay0"
    server = subprocess.Popen(
        ["/usr/bin/python3", ROOT / "tests/rtsp_camera.py", pipeline],
        cwd=WORK,
        stdout=subprocess.PIPE,
    )
    stack.callback(server.kill)
    assert server.stdout
    return f"rtsp://127.0.0.1:{int(server.stdout.readline())}/s"


def race(url: str, cores: list[int], seconds: float) -> None:
    config = WORK / "config.toml"
    config.write_text(f"[[cameras]]\nid = 'bench'\nurl = '{url}'\n")
    daemon: list[str | Path] = [ROOT / "target/release/firewatchd", "--config", config]
    with ExitStack() as stack:
        pair = [
            Contender("firewatchd", daemon, cores[0], stack),
            Contender("ultralytics", [*PEER, "watch", WORK, url], cores[1], stack),
        ]
        while not all(contender.reading()[1] for contender in pair):
            time.sleep(0.5)
        time.sleep(SETTLE_S)
        before = [contender.reading() for contender in pair]
        time.sleep(seconds)
        costs = []
        for contender, (cpu, frames) in zip(pair, before, strict=True):
            cpu_after, frames_after = contender.reading()
            costs.append((cpu_after - cpu) / seconds)
            print(
                f"{contender.name:12} {costs[-1]:6.1%} of a core, "
                f"{(frames_after - frames) / seconds:.2f} frames a second, "
                f"{contender.process.memory_info().rss / 1e6:.0f} MB"
            )
        print(f"CPU ratio    {costs[0] / costs[1]:6.2f}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", type=Path, required=True, help="the peer's YOLOv8n")
    parser.add_argument("--data", type=Path, required=True, help="a data set to calibrate it on")
    parser.add_argument("--clip", type=Path, required=True, help="footage for the camera")
    parser.add_argument("--size", default="640x360")
    parser.add_argument("--seconds", type=int, default=45, help="for each of the two rounds")
    args = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    if not (WORK / "peer_int8_openvino_model").exists():
        subprocess.run(
            [*PEER, "export", args.weights, args.data, WORK], stdout=sys.stderr, check=True
        )
    cores = sorted(os.sched_getaffinity(0))
    with ExitStack() as stack:
        url = start_camera(args, stack)
        for pair in ([cores[0], cores[-1]], [cores[-1], cores[0]]):
            race(url, pair, args.seconds)


if __name__ == "__main__":
    main()
