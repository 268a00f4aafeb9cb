"""An HTTP or HTTPS camera that shows one picture of a fire.

/video is an MJPEG stream for the user `viewer` with the tests' password.
/snapshot.jpg is a single picture, and needs no login.
"""

import base64
import ssl
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from . import FIRE_JPEG, PASSWORD
from .site import Site

FRAME_INTERVAL_S = 1 / 15
AUTHORIZATION = "Basic " + base64.b64encode(f"viewer:{PASSWORD}".encode()).decode()


class Handler(BaseHTTPRequestHandler):
    def handle(self) -> None:
        # A stream ends only when the client disconnects.
        with suppress(OSError):
            super().handle()

    def do_GET(self) -> None:
        jpeg = FIRE_JPEG.read_bytes()
        if self.path == "/snapshot.jpg":
            self.send_head(200, "Content-Type", "image/jpeg")
            self.wfile.write(jpeg)
        elif self.path != "/video":
            self.send_error(404)
        elif self.headers["Authorization"] != AUTHORIZATION:
            self.send_head(401, "WWW-Authenticate", 'Basic realm="camera"')
        else:
            self.send_head(200, "Content-Type", "multipart/x-mixed-replace; boundary=frame")
            # Some cameras send image/jpg in place of the registered image/jpeg.
            head = f"--frame\r\nContent-Type: image/jpg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            while True:
                self.wfile.write(head.encode() + jpeg + b"\r\n")
                time.sleep(FRAME_INTERVAL_S)

    def send_head(self, status: int, header: str, value: str) -> None:
        self.send_response(status)
        self.send_header(header, value)
        self.end_headers()


def start_http_camera(site: Site, certificate: str | None = None) -> str:
    """Returns the URL, with no path. `certificate` is a name given to `Site.certificate`."""
    server = site.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
    if certificate:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(site.folder / f"{certificate}.pem", site.folder / f"{certificate}.key")
        server.socket = tls.wrap_socket(server.socket, True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    site.callback(server.shutdown)
    return f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
