"""RTSP cameras that a test controls: each can change its video, stall or refuse a connection.

The RTP packets are built beforehand, and each frame is one write. A general RTSP server would use
as much CPU for many cameras as the daemon under test.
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
from enum import Enum, auto
from pathlib import Path

import numpy as np

from . import ffmpeg, site

FRAME_RATE = 25
ENCODING = f"-r {FRAME_RATE} -g {2 * FRAME_RATE} -bf 0 -preset ultrafast"
"""ffmpeg options for a clip that `load_frames` accepts, with a keyframe every two seconds."""
NAL_KEYFRAME, NAL_DELIMITER, NAL_FRAGMENT = 5, 9, 28
PAYLOAD_BYTES = 1400
SDP = "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=-\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\n"
SDP += "a=rtpmap:96 H264/90000\r\na=fmtp:96 packetization-mode=1\r\na=control:video\r\n"


class Frame:
    """The H.264 NAL units of one picture, as RTP packets interleaved in RTSP (RFC 6184)."""

    def __init__(self, units: list[bytes]) -> None:
        self.is_keyframe = any(unit[0] & 31 == NAL_KEYFRAME for unit in units)
        payloads = [payload for unit in units for payload in self.fragments(unit)]
        packets = [
            struct.pack(">cBHBB6xI", b"$", 0, 12 + len(p), 0x80, 96 | 128 * (left == 1), 1) + p
            for left, p in zip(range(len(payloads), 0, -1), payloads, strict=True)
        ]
        self.data = np.frombuffer(bytearray().join(packets), np.uint8)
        starts = np.cumsum([0, *map(len, packets[:-1])])
        self.packet_count = len(packets)
        # The offsets in `data` of each packet's sequence number and timestamp.
        self.field_offsets = starts[:, None] + np.arange(6, 12)

    @staticmethod
    def fragments(unit: bytes) -> Iterator[bytes]:
        if len(unit) <= PAYLOAD_BYTES:
            yield unit
            return
        for start in range(1, len(unit), PAYLOAD_BYTES):
            flags = 128 * (start == 1) | 64 * (start + PAYLOAD_BYTES >= len(unit))
            head = bytes([unit[0] & 0xE0 | NAL_FRAGMENT, flags | unit[0] & 31])
            yield head + unit[start : start + PAYLOAD_BYTES]

    def packets(self, sequence: int, number: int) -> bytes:
        """The packets, numbered from `sequence` and timed as frame `number` of the stream."""
        fields = np.empty(self.packet_count, ">u2,>u4")
        fields["f0"] = (sequence + np.arange(len(fields))) % 2**16
        fields["f1"] = number * 90000 // FRAME_RATE % 2**32
        self.data[self.field_offsets] = fields.view(np.uint8).reshape(-1, 6)
        return self.data.tobytes()


def load_frames(clip: Path) -> list[Frame]:
    """`clip` must be H.264 with no B-frames. Cameras play it at `FRAME_RATE`."""
    options = "-c copy -bsf:v h264_mp4toannexb,h264_metadata=aud=insert"
    raw = ffmpeg(clip.with_suffix(".h264"), "-i", clip, options).read_bytes()
    units = [unit.rstrip(b"\0") for unit in raw.split(b"\0\0\1")[1:]]
    groups = itertools.groupby(units, lambda unit: unit[0] & 31 == NAL_DELIMITER)
    return [Frame(list(group)) for is_delimiter, group in groups if not is_delimiter]


class Connection(Enum):
    """How a camera treats one connection."""

    NORMAL = auto()
    CLOSED_AFTER_3_S = auto()
    REFUSED = auto()
    UNAUTHORIZED = auto()
    NO_VIDEO = auto()


@dataclass
class ScriptedCamera:
    frames: list[Frame]
    """The video, which plays in a loop."""
    first_frame: int = 0
    script: Iterator[Connection] = field(
        default_factory=lambda: itertools.repeat(Connection.NORMAL)
    )
    """Each new connection takes the next item."""
    next_frames: list[Frame] | None = None
    """Replaces `frames` at the next keyframe."""
    switched_at: float | None = None
    """When the first of `next_frames` was sent, by `time.monotonic`."""
    connection_count: int = 0
    is_stalled: bool = False
    """While true, the camera answers RTSP requests but sends no video."""


class CameraServer:
    """Serves any number of cameras on one port."""

    def __init__(self, cameras: list[ScriptedCamera]) -> None:
        self.cameras, self.loop = cameras, asyncio.new_event_loop()
        opening = asyncio.start_server(self.serve, "127.0.0.1", 0, backlog=1024)
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        server = asyncio.run_coroutine_threadsafe(opening, self.loop).result()
        self.port = server.sockets[0].getsockname()[1]

    def url(self, index: int) -> str:
        return f"rtsp://127.0.0.1:{self.port}/{index}"

    def tables(self) -> list[str]:
        """A `[[cameras]]` table for each camera, with the ids c0, c1 and so on."""
        return [site.camera(f"c{index}", self.url(index)) for index in range(len(self.cameras))]

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        kind, playing = None, None
        with suppress(OSError, asyncio.IncompleteReadError):
            while True:
                # The client's RTCP packets share the connection, and start with a dollar sign.
                if (first := await reader.readexactly(1)) == b"$":
                    await reader.readexactly(int.from_bytes((await reader.readexactly(3))[1:]))
                    continue
                request = (first + await reader.readuntil(b"\r\n\r\n")).decode()
                method, url = request.split()[:2]
                camera = self.cameras[int(url.split("/")[3])]
                if kind is None:
                    kind = next(camera.script)
                    camera.connection_count += 1
                if kind is Connection.REFUSED:
                    break
                writer.write(self.response(request, method, url, kind))
                if method == "PLAY" and kind is not Connection.NO_VIDEO:
                    playing = asyncio.create_task(self.play(camera, writer, kind))
        if playing:
            playing.cancel()
        writer.transport.abort()

    @staticmethod
    def response(request: str, method: str, url: str, kind: Connection) -> bytes:
        status, body = "200 OK", SDP if method == "DESCRIBE" else ""
        header = {
            "OPTIONS": "Public: DESCRIBE, SETUP, PLAY, TEARDOWN",
            "DESCRIBE": f"Content-Type: application/sdp\r\nContent-Base: {url}/",
            "SETUP": "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\nSession: 1",
        }.get(method, "Session: 1")
        if kind is Connection.UNAUTHORIZED:
            status, header, body = "401 Unauthorized", 'WWW-Authenticate: Basic realm="a"', ""
        number = re.findall(r"CSeq: \d+", request)[0]
        head = f"RTSP/1.0 {status}\r\n{number}\r\n{header}\r\nContent-Length: {len(body)}"
        return f"{head}\r\n\r\n{body}".encode()

    @staticmethod
    async def play(camera: ScriptedCamera, writer: asyncio.StreamWriter, kind: Connection) -> None:
        began, position, sequence = time.monotonic(), camera.first_frame, 0
        is_brief = kind is Connection.CLOSED_AFTER_3_S
        for number in range(3 * FRAME_RATE) if is_brief else itertools.count():
            await asyncio.sleep(began + number / FRAME_RATE - time.monotonic())
            if camera.next_frames and camera.frames[position % len(camera.frames)].is_keyframe:
                camera.frames, camera.next_frames, position = camera.next_frames, None, 0
                camera.switched_at = time.monotonic()
            frame, position = camera.frames[position % len(camera.frames)], position + 1
            if not camera.is_stalled and not writer.is_closing():
                writer.write(frame.packets(sequence, number))
                sequence += frame.packet_count
        writer.close()
