"""The program behind `rtsp_server.RtspServer`: gst-rtsp-server, listening on loopback.

Run this file with the system's Python, which has Debian's python3-gi.
"""

import argparse

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtsp", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import Gio, GLib, Gst, GstRtsp, GstRtspServer  # noqa: E402

parser = argparse.ArgumentParser()
parser.add_argument("streams", nargs="+", metavar="NAME=PIPELINE", help="with pay0, pay1...")
parser.add_argument("--port", default="0")
parser.add_argument("--login", nargs=2, metavar=("USER", "PASSWORD"))
parser.add_argument("--tls", nargs=2, metavar=("CERTIFICATE", "KEY"))
parser.add_argument("--udp-only", action="store_true")
parser.add_argument("--new-ssrc-after", type=int, metavar="SECONDS")
args = parser.parse_args()


def change_ssrc(_factory: object, media: GstRtspServer.RTSPMedia) -> None:
    """Reports an SSRC collision to the payloader, which then picks a new SSRC."""

    def report_collision() -> None:
        payloader = media.get_element().get_by_name("pay0")
        collision = Gst.Structure.new_from_string(
            f"GstRTPCollision, ssrc=(uint){payloader.props.stats.get_value('ssrc')}"
        )
        payloader.send_event(Gst.Event.new_custom(Gst.EventType.CUSTOM_UPSTREAM, collision))

    GLib.timeout_add_seconds(args.new_ssrc_after, report_collision)


Gst.init(None)
server = GstRtspServer.RTSPServer(address="127.0.0.1", service=args.port)
viewer = GstRtspServer.RTSPToken()
viewer.set_string("media.factory.role", "viewer")
auth = GstRtspServer.RTSPAuth()
if args.login:
    auth.set_supported_methods(GstRtsp.RTSPAuthMethod.DIGEST)
    auth.add_digest(*args.login, viewer)
else:
    auth.set_default_token(viewer)
if args.tls:
    auth.set_tls_certificate(Gio.TlsCertificate.new_from_files(*args.tls))
server.set_auth(auth)

for stream in args.streams:
    name, pipeline = stream.split("=", 1)
    factory = GstRtspServer.RTSPMediaFactory()
    factory.set_launch(f"( {pipeline} )")
    role = "viewer, media.factory.access=true, media.factory.construct=true"
    factory.add_role_from_structure(Gst.Structure.new_from_string(role))
    if args.udp_only:
        factory.set_protocols(GstRtsp.RTSPLowerTrans.UDP)
    if args.new_ssrc_after:
        factory.connect("media-configure", change_ssrc)
    server.get_mount_points().add_factory(f"/{name}", factory)

if not server.attach(None):
    raise SystemExit("cannot listen")
print("listening on port", server.get_bound_port(), flush=True)
GLib.MainLoop().run()
