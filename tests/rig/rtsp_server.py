"""RTSP cameras served by gst-rtsp-server: any codec, logins, TLS and UDP."""

from pathlib import Path

from .site import Site

SCRIPT = Path(__file__).with_name("gst_rtsp_server.py")


def file_stream(file: Path, codec: str = "h264", payloader: str = "pay0") -> str:
    """A GStreamer pipeline that plays an MP4 file once. `codec` is h264 or h265."""
    return f'filesrc location="{file}" ! qtdemux ! {codec}parse ! rtp{codec}pay name={payloader}'


class RtspServer:
    def __init__(self, site: Site, options: str = "", **pipelines: str) -> None:
        """Serves each pipeline under its keyword. `options` go to gst_rtsp_server.py."""
        streams = [f"{name}={pipeline}" for name, pipeline in pipelines.items()]
        self.process = site.start("/usr/bin/python3", SCRIPT, *options.split(), *streams)
        self.port = int(self.process.wait_for_log("listening on port").split()[-1])

    def url(self, name: str) -> str:
        return f"rtsp://127.0.0.1:{self.port}/{name}"
