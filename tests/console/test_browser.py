"""The console in Chromium."""

import json
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from rig import DEMO, ffmpeg, until
from rig.scripted_camera import CameraServer, ScriptedCamera, load_frames
from rig.site import camera

NAME = "<img src=x onerror=alert(1)> & yard"
OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
expect.set_options(timeout=60_000)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=OFFLINE_FLAGS
        )
        yield browser.new_page()


def played_duration(page):
    """Waits until the page's video is playing, and returns its length in seconds."""
    expect(page.locator("video")).to_be_visible()
    until(
        lambda: page.locator("video").evaluate("video => video.currentTime > 0.3"),
        lambda: "the video does not play",
    )
    return page.locator("video").evaluate("video => video.duration")


def test_a_false_alarm_is_seen_marked_and_masked(site, broker, subscriber, page, quiet, burning):
    yard, requests, errors = ScriptedCamera(load_frames(quiet)), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("dialog", lambda dialog: dialog.type == "confirm" or errors.append(dialog))
    daemon = site.daemon(broker.table, camera(NAME, CameraServer([yard]).url(0)))
    daemon.wait_for_log("console is at")
    page.goto(site.url)
    expect(page.get_by_role("heading", name=NAME)).to_be_visible()
    expect(page.get_by_text("Watching")).to_be_visible()
    until(lambda: site.camera_status(NAME)["frames"] >= 3, daemon.log)
    assert not site.camera_status(NAME)["awake"]

    yard.next_frames = load_frames(burning)
    page.goto(f"{site.url}/#incident?id=00000000-0000-4000-8000-000000000000")
    expect(page.get_by_text("there is no such incident")).to_be_visible()
    page.get_by_role("link", name=f"Fire at {NAME}").click()
    assert played_duration(page) > 10
    expect(page.get_by_role("img", name="Confidence")).to_be_visible()
    assert page.get_by_alt_text("Snapshot").evaluate("image => image.naturalWidth") == 640

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="False alarm").click()
    expect(page.get_by_text("Nothing is masked until you save")).to_be_visible()
    assert site.api("zones", camera=NAME)["drawn"] == []
    pictures, labels = (
        sorted((site.state / f"negatives/{kind}/train").iterdir()) for kind in ("images", "labels")
    )
    assert len(pictures) > 3 and [(p.stem, 0) for p in pictures] == [
        (p.stem, p.stat().st_size) for p in labels
    ]

    page.set_viewport_size({"width": 390, "height": 800})
    page.get_by_role("button", name="Delete zone").click()
    canvas = page.locator(".canvas svg")
    until(lambda: canvas.bounding_box()["height"] > 100, lambda: "no picture")
    size = canvas.bounding_box()
    for x, y in [(0.4, 0.05), (0.85, 0.05), (0.85, 0.9), (0.4, 0.9)]:
        canvas.click(position={"x": x * size["width"], "y": y * size["height"]})
    page.get_by_label("Wait this long").fill("30")
    expect(page.get_by_label("Ignore fire")).not_to_be_checked()
    page.get_by_label("Wait this long").fill("")
    page.get_by_label("Ignore fire").check()
    page.get_by_role("button", name="Save zones").click()
    expect(page.get_by_role("status").first).to_contain_text("Saved")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    (zone,) = tomllib.loads((site.state / f"zones/{NAME}.toml").read_text())["cameras"][0]["zones"]
    assert zone["ignore"] == ["fire"] and zone["points"][2] == pytest.approx([0.85, 0.9], abs=0.01)

    page.get_by_role("link", name="Cameras").click()
    page.get_by_role("button", name="Reset").click()
    expect(page.get_by_text("Watching")).to_be_visible()
    seen = site.camera_status(NAME)["frames"]
    until(
        lambda: not (now := site.camera_status(NAME))["awake"] and now["frames"] > seen + 4,
        daemon.log,
    )
    assert len(subscriber.events(type="alarm")) == 1
    daemon.stop()
    expect(page.get_by_text("does not answer")).to_be_visible()
    assert site.scan("--config", site.config, "--camera", Path(NAME), DEMO) == []
    assert errors == [] and all(url.startswith(site.url) for url in requests)


@pytest.mark.parametrize(
    ("options", "rotate", "codec"),
    [
        ("-c:v mjpeg", 0, "h264"),
        ("-vf transpose=clock -preset ultrafast", 270, "h264"),
        ("-c:v libx265 -preset ultrafast -x265-params log-level=none", 0, "hevc"),
    ],
)
def test_each_codec_gives_an_upright_clip(site, options, rotate, codec):
    video = ffmpeg(site.folder / "a.mkv", "-ss 4 -i", DEMO, f"-t 5 {options}")
    site.daemon(camera("a", video, f"rotate = {rotate}")).wait_for_exit(0)
    (clip,) = (site.state / "evidence").glob("*.mp4")
    probe = subprocess.check_output(
        ["ffprobe", "-v", "error", "-of", "json", "-show_streams", clip]
    )
    assert json.loads(probe)["streams"][0]["codec_name"] == codec
    left, top, _, _ = site.scan(clip)[0]["box"]
    assert 0.5 < left < 0.62 and 0.25 < top < 0.55
