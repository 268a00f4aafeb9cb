"""`firewatchd detect`, and the choice of ONNX Runtime's library and provider."""

import platform

import pytest
from rig import DEMO, FIRE_JPEG, ffmpeg
from rig.runtime import compile_library, pinned_runtime
from rig.verifier import scaled_head

OLD_RUNTIME_C = """
const char *version(void) { return "1.16.3"; }
void *base[] = {0, version};
void *OrtGetApiBase(void) { return base; }
"""


def test_each_picture_gets_a_line_and_a_bad_one_does_not_stop_the_rest(site):
    # The format must come from the content, and not from the name.
    (site.folder / "fire.png").write_bytes(FIRE_JPEG.read_bytes())
    (site.folder / "cut.jpg").write_bytes(FIRE_JPEG.read_bytes()[:3000])
    ffmpeg(site.folder / "quiet.png", "-i", DEMO, "-frames:v 1")
    result = site.run("detect cut.jpg fire.png quiet.png", code=1)
    result.assert_printed("cut.jpg: the picture is truncated")
    fire, quiet = result.json_lines()
    assert quiet == {"file": "quiet.png", "detections": []}
    flame = fire["detections"][0]
    left, top, right, bottom = flame["box"]
    assert flame["class"] == "fire"
    assert 0.5 <= left < 0.6 and 0.65 <= right < 0.75
    assert 0.2 <= top < 0.5 and 0.6 <= bottom < 0.72
    assert site.run("detect --min-confidence 1 fire.png").json_lines()[0]["detections"] == []


def test_verify_adds_the_score_of_the_configured_verifier(site):
    def flame(options):
        return site.run("detect", options, FIRE_JPEG).json_lines()[0]["detections"][0]

    plain, verified = flame(""), flame("--verify")
    score = verified.pop("verifier_score")
    assert verified == plain and 0.9 < score <= 1
    scaled_head(site.folder / "head.onnx", 0.5)
    site.configure("verifier.head = 'head.onnx'")
    halved = flame("--verify --config site.toml")["verifier_score"]
    assert halved == pytest.approx(score / 2, abs=1e-4)
    site.configure("verifier.encoder = 'lost.onnx'")
    site.run("detect --verify --config site.toml", FIRE_JPEG, code=1).assert_printed("lost.onnx")


def test_a_missing_or_old_runtime_is_named_with_the_command_that_fixes_it(site):
    (site.folder / "old.c").write_text(OLD_RUNTIME_C)
    compile_library(site.folder / "old.c", site.folder / "old.so")
    causes = {"none.so": "is missing", "old.so": "too old (1.16.3)", "old.c": "does not load"}
    for library, cause in causes.items():
        result = site.run("detect a.jpg", code=1, env={"ORT_DYLIB_PATH": library})
        result.assert_printed(library, cause, "deploy/install-deps")


def detect_with(site, build, provider, code=0):
    site.configure(f"model.provider = '{provider}'")
    variables = {"ORT_DYLIB_PATH": pinned_runtime(build)}
    return site.run("detect --config site.toml", FIRE_JPEG, code=code, env=variables)


def test_auto_logs_the_providers_that_it_skipped(site):
    result = detect_with(site, "cpu", "auto")
    result.assert_printed("(INT8) runs on cpu", "cuda: not in this build")


@pytest.mark.parametrize("provider", ["tensorrt", "cuda", "openvino"])
def test_a_named_provider_that_does_not_work_is_an_error(site, provider):
    result = detect_with(site, "cpu", provider, code=1)
    result.assert_printed(f"provider {provider} does not work", 'model.provider = "auto"')


@pytest.mark.skipif(platform.machine() != "x86_64", reason="OpenVINO needs x86-64")
def test_auto_prefers_openvino_which_agrees_with_the_cpu_provider(site):
    def confidence(provider, expected_log):
        result = detect_with(site, "openvino", provider)
        result.assert_printed(expected_log)
        return result.json_lines()[0]["detections"][0]["confidence"]

    assert abs(confidence("auto", "runs on openvino") - confidence("cpu", "runs on cpu")) < 0.05
