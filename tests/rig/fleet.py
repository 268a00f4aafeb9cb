"""Many RTSP cameras for little CPU: RTP is packed beforehand, and each frame is one write.

A general server would take as much of a small box as the daemon under test. These cameras can also
misbehave, and change their scene, on cue.
"""

import asyncio
import itertools
import re
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from . import ffmpeg

RATE = 25
PAYLOAD_BYTES = 1400
SDP = "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=-\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\n"
SDP += "a=rtpmap:96 H264/90000\r\na=fmtp:96 packetization-mode=1\r\na=control:video\r\n"


class Frame:
    def __init__(self, units: list[bytes]) -> None:
        self.is_keyframe = any(unit[0] & 31 == 5 for unit in units)
        payloads = [payload for unit in units for payload in self.fragments(unit)]
        packets = [
            struct.pack(">cBHBB6xI", b"$", 0, 12 + len(p), 0x80, 96 | 128 * (left == 1), 1) + p
            for left, p in zip(range(len(payloads), 0, -1), payloads, strict=True)
        ]
        self.data = np.frombuffer(bytearray().join(packets), np.uint8)
        starts = np.cumsum([0, *map(len, packets[:-1])])
        self.stamps = starts[:, None] + np.arange(6, 12)

    @staticmethod
    def fragments(unit: bytes) -> Iterator[bytes]:
        if len(unit) <= PAYLOAD_BYTES:
            yield unit
            return
        for start in range(1, len(unit), PAYLOAD_BYTES):
            flags = 128 * (start == 1) | 64 * (start + PAYLOAD_BYTES >= len(unit))
            head = bytes([unit[0] & 0xE0 | 28, flags | unit[0] & 31])
            yield head + unit[start : start + PAYLOAD_BYTES]

    def stamped(self, sequence: int, number: int) -> bytes:
        fields = np.empty(len(self.stamps), ">u2,>u4")
        fields["f0"] = (sequence + np.arange(len(fields))) % 2**16
        fields["f1"] = number * 90000 // RATE % 2**32
        self.data[self.stamps] = fields.view(np.uint8).reshape(-1, 6)
        return self.data.tobytes()


def load(clip: Path) -> list[Frame]:
    """`clip` is H.264 with no B-frames. It is played at `RATE`."""
    words = "-c copy -bsf:v h264_mp4toannexb,h264_metadata=aud=insert"
    raw = ffmpeg(clip.with_suffix(".h264"), "-i", clip, words).read_bytes()
    units = [unit.rstrip(b"\0") for unit in raw.split(b"\0\0\1")[1:]]
    groups = itertools.groupby(units, lambda unit: unit[0] & 31 == 9)
    return [Frame(list(group)) for is_delimiter, group in groups if not is_delimiter]


@dataclass
class Camera:
    scene: list[Frame]
    """It is repeated."""
    start: int = 0
    cued: list[Frame] | None = None
    """It replaces the scene at the next keyframe."""
    cued_at: float | None = None
    """When the first frame of that was sent, by the monotonic clock."""
    moods: Iterator[str] = field(default_factory=lambda: itertools.repeat("good"))
    """For each connection: good, brief (3 s of video), refused, unauthorised or stalled."""
    connections: int = 0
    is_stalled: bool = False


class Fleet:
    def __init__(self, cameras: list[Camera]) -> None:
        self.cameras, self.loop = cameras, asyncio.new_event_loop()
        opening = asyncio.start_server(self.serve, "127.0.0.1", 0, backlog=1024)
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        server = asyncio.run_coroutine_threadsafe(opening, self.loop).result()
        self.port = server.sockets[0].getsockname()[1]

    def url(self, index: int) -> str:
        return f"rtsp://127.0.0.1:{self.port}/{index}"

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        mood, playing = "", None
        with suppress(OSError, asyncio.IncompleteReadError):
            while mood != "refused":
                if (first := await reader.readexactly(1)) == b"$":
                    await reader.readexactly(int.from_bytes((await reader.readexactly(3))[1:]))
                    continue
                request = (first + await reader.readuntil(b"\r\n\r\n")).decode()
                method, url = request.split()[:2]
                camera = self.cameras[int(url.split("/")[3])]
                if not mood:
                    mood, camera.connections = next(camera.moods), camera.connections + 1
                if mood != "refused":
                    writer.write(self.answer(request, method, url, mood))
                if method == "PLAY" and mood != "stalled":
                    playing = asyncio.create_task(self.play(camera, writer, mood == "brief"))
        if playing:
            playing.cancel()
        writer.transport.abort()

    @staticmethod
    def answer(request: str, method: str, url: str, mood: str) -> bytes:
        status, body = "200 OK", SDP if method == "DESCRIBE" else ""
        header = {
            "OPTIONS": "Public: DESCRIBE, SETUP, PLAY, TEARDOWN",
            "DESCRIBE": f"Content-Type: application/sdp\r\nContent-Base: {url}/",
            "SETUP": "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\nSession: 1",
        }.get(method, "Session: 1")
        if mood == "unauthorised":
            status, header, body = "401 Unauthorized", 'WWW-Authenticate: Basic realm="a"', ""
        number = re.findall(r"CSeq: \d+", request)[0]
        head = f"RTSP/1.0 {status}\r\n{number}\r\n{header}\r\nContent-Length: {len(body)}"
        return f"{head}\r\n\r\n{body}".encode()

    @staticmethod
    async def play(camera: Camera, writer: asyncio.StreamWriter, is_brief: bool) -> None:
        began, place, sequence = time.monotonic(), camera.start, 0
        for number in range(3 * RATE) if is_brief else itertools.count():
            await asyncio.sleep(began + number / RATE - time.monotonic())
            if camera.cued and camera.scene[place % len(camera.scene)].is_keyframe:
                camera.scene, camera.cued, place = camera.cued, None, 0
                camera.cued_at = time.monotonic()
            frame, place = camera.scene[place % len(camera.scene)], place + 1
            if not camera.is_stalled and not writer.is_closing():
                writer.write(frame.stamped(sequence, number))
                sequence += len(frame.stamps)
        writer.close()
