"""Each way of connecting to a camera, and the fault that each mistake raises."""

from rig import DEMO, ffmpeg
from rig.http_camera import start_http_camera
from rig.rtsp_server import RtspServer, file_stream
from rig.site import camera

LOGIN = "username = 'viewer'\npassword = 'hunter2'"
AUDIO = "alawenc ! rtppcmapay name=pay0"


def test_each_rtsp_codec_alarms_with_each_way_to_give_an_awkward_password(site):
    x265 = "-c:v libx265 -preset ultrafast -x265-params log-level=none -g 30"
    h265 = ffmpeg(site.folder / "h265.mp4", "-i", DEMO, x265)
    rtp_compatible_jpeg = "-c:v mjpeg -q:v 5 -huffman default -force_duplicated_matrix 1"
    ffmpeg(site.folder / "mjpeg.avi", "-i", DEMO, rtp_compatible_jpeg)
    server = RtspServer(
        site,
        "--login viewer hunter2@/?%#",
        # The audio must be live, or the server stalls when no client asks for it.
        h264=f"audiotestsrc is-live=true ! {AUDIO} {file_stream(DEMO, payloader='pay1')}",
        h265=file_stream(h265, "h265"),
        mjpeg="filesrc location=mjpeg.avi ! avidemux ! rtpjpegpay name=pay0",
    )
    (site.folder / "secret").write_bytes(b"hunter2@/?%#\r\n")
    daemon = site.daemon(
        camera("h264", server.url("h264"), "username = 'viewer'", "password = 'hunter2@/?%#'"),
        camera("h265", server.url("h265"), "username = 'viewer'", "password_file = 'secret'"),
        camera("mjpeg", server.url("mjpeg").replace("//", "//viewer:hunter2%40%2F%3F%25%23@")),
    )
    for name in ("h264", "h265", "mjpeg"):
        daemon.wait_for_log(f"id={name}", "fire alarm")
    daemon.stop()


def test_udp_tls_and_http_cameras_alarm_and_an_untrusted_certificate_is_refused(site):
    site.certificate("site")
    udp = RtspServer(site, "--udp-only", demo=file_stream(DEMO)).url("demo")
    tls_server = RtspServer(site, "--tls site.pem site.key", demo=file_stream(DEMO))
    rtsps, trust = tls_server.url("demo").replace("rtsp", "rtsps"), "ca_file = 'site.pem'"
    daemon = site.daemon(
        # The HTTP cameras repeat one picture, so their fire does not flicker.
        "rules.fire.min_change = 0",
        camera("udp", udp, "transport = 'udp'"),
        camera("rtsps", rtsps, trust),
        camera("untrusted", rtsps),
        camera("http", f"{start_http_camera(site)}/video", LOGIN),
        camera("https", f"{start_http_camera(site, 'site')}/video", LOGIN, trust),
    )
    for name in ("udp", "rtsps", "http", "https"):
        daemon.wait_for_log(f"{{id={name}}}", "fire alarm")
    daemon.wait_for_log("id=untrusted", "ca_file")
    assert "id=untrusted}: video" not in daemon.stop()


def test_bad_cameras_are_faults_and_never_stop_a_good_one(site, broker, subscriber):
    rtsp = RtspServer(
        site, "--login viewer hunter2", demo=file_stream(DEMO), audio=f"audiotestsrc ! {AUDIO}"
    )
    http, wrong_login = start_http_camera(site), "username = 'viewer'\npassword = 'hunter2x'"
    daemon = site.daemon(
        broker.table,
        camera("locked", rtsp.url("demo"), wrong_login),
        camera("locked-http", f"{http}/video", wrong_login),
        # Some cameras take a password in the path or the query, which must stay out of the log.
        camera("down", f"rtsp://a:hunter2@127.0.0.1:{site.reserve_port()}/hunter2"),
        camera("not-found", rtsp.url("nowhere?password=hunter2"), LOGIN),
        camera("not-found-http", f"{http}/x/hunter2?pwd=hunter2"),
        camera("audio", rtsp.url("audio"), LOGIN),
        camera("snapshot", f"{http}/snapshot.jpg"),
        camera("file", "missing.mp4"),
        camera("good", rtsp.url("demo"), LOGIN),
    )
    subscriber.wait_for_event(camera="good", type="alarm")
    for name in ("locked", "locked-http"):
        assert subscriber.wait_for_event(camera=name, type="fault")["reason"] == "unauthorized"
        daemon.wait_for_log(f"{{id={name}}}", "`password`", "again in 30s")
    for name in ("down", "not-found", "not-found-http", "audio", "snapshot", "file"):
        assert subscriber.wait_for_event(camera=name, type="fault")["reason"] == "no_video"
    daemon.wait_for_log("id=audio", "no video in it")
    daemon.wait_for_log("{id=not-found}", "404")
    assert daemon.stop().count("not an MJPEG stream") == 1


def test_a_new_ssrc_does_not_break_the_connection(site):
    server = RtspServer(site, "--new-ssrc-after 2", demo=file_stream(DEMO))
    daemon = site.daemon(camera("a", server.url("demo")))
    daemon.wait_for_log("fire alarm")
    assert "Trying again" not in daemon.log().partition("fire alarm")[0]


def test_cameras_of_every_protocol_can_start_at_once_without_a_deadlock(site):
    port, schemes = site.reserve_port(), ["rtsp", "rtsps", "http", "https"]
    site.configure(*(camera(scheme, f"{scheme}://127.0.0.1:{port}/") for scheme in schemes))
    # Such a deadlock depends on a race between threads, so the test makes many starts.
    for _ in range(20):
        daemon = site.daemon()
        daemon.wait_for_log("check the url", "Trying again", times=len(schemes))
        daemon.crash()
