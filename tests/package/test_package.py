"""The Debian package, the unit, and the examples in the manual."""

import json
import re
import shutil
import subprocess
import tomllib

import pytest
from rig import BINARY, DEMO, ROOT
from rig.site import camera

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_package_works_unpacked_and_its_unit_is_valid_and_hardened(tmp_path, package):
    subprocess.run(["dpkg", "-x", package, tmp_path], check=True)
    binary = tmp_path / "usr/bin/firewatchd"
    scan = subprocess.run(
        [binary, "scan", DEMO], capture_output=True, text=True, env={"LD_DEBUG": "files"}
    )
    assert (
        "fire alarm" in scan.stdout
        and f"{tmp_path}/usr/lib/firewatchd/libonnxruntime.so" in scan.stderr
    )
    assert "the verifier does not work" not in scan.stderr
    encoder = tmp_path / "usr/lib/firewatchd/verifier-encoder.onnx"
    assert "Apache License" in encoder.with_suffix(".LICENSE").read_text()
    # A damaged encoder shows that the binary loads the package's own.
    encoder.write_text("damaged")
    detect = subprocess.run([binary, "detect", "--verify", DEMO], capture_output=True, text=True)
    assert f"cannot load {encoder}" in detect.stderr
    assert (tmp_path / "usr/share/man/man1/firewatchd-scan.1.gz").exists()

    unit = tmp_path / "lib/systemd/system/firewatchd.service"
    unit.write_text(unit.read_text().replace("ExecStart=firewatchd", f"ExecStart={binary}"))
    verify = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True)
    assert (verify.returncode, verify.stderr) == (0, b"")
    subprocess.run(
        ["systemd-analyze", "security", "--offline=true", "--threshold=25", unit], check=True
    )


@pytest.mark.parametrize("name", ["secrets/a", "./secrets/a", "{}/secrets/a"])
def test_a_secret_comes_from_systemd_however_its_path_is_written(tmp_path, name):
    (tmp_path / "secrets_a").write_text("hunter2")
    config = tmp_path / "config.toml"
    config.write_text(f"console.password_file = '{name.format(tmp_path)}'\n{camera('a', DEMO)}")
    variables = {"CREDENTIALS_DIRECTORY": tmp_path}
    subprocess.run([BINARY, "check", "--config", config], env=variables, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_configs_pass_check_and_its_links_are_not_broken(page, tmp_path):
    text = page.read_text()
    (tmp_path / "secrets").mkdir()
    for example in re.findall(r"```toml\n(.*?)```", text, re.DOTALL):
        for name in re.findall(r'password_file = "(.*?)"', example):
            (tmp_path / name).write_text("hunter2")
        shutil.copy(ROOT / "models/firewatch-int8.onnx", tmp_path / "model.onnx")
        shutil.copy(ROOT / "models/verifier-head.onnx", tmp_path / "site-head.onnx")
        more = "" if "cameras" in tomllib.loads(example) else camera("a", DEMO)
        (tmp_path / "config.toml").write_text(f"{example}\n{more}")
        subprocess.run([BINARY, "check", "--config", tmp_path / "config.toml"], check=True)
    for example in re.findall(r"```json\n(.*?)```", text, re.DOTALL):
        json.loads(example)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
