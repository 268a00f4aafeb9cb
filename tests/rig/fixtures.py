"""The pytest fixtures that tests/ and models/tests/ share. pytest.ini loads this as a plugin."""

import fcntl
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from . import BINARY, DEMO, ROOT, ffmpeg
from .broker import Broker, Subscriber
from .scripted_camera import ENCODING
from .site import Site


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--long", action="store_true", help="run the long forms of the fault tests")


@pytest.fixture
def long(request: pytest.FixtureRequest) -> bool:
    return request.config.getoption("--long")


@pytest.fixture
def shared() -> Path:
    """The folder of labelled footage and the reference model, which are not in the repository."""
    path = ROOT.parent / "shared"
    if not path.exists():
        assert "CI" not in os.environ, f"{path} must be there in CI"
        pytest.skip("needs ../shared")
    return path


@pytest.fixture
def site(tmp_path: Path) -> Iterator[Site]:
    with Site(tmp_path) as site:
        yield site


@pytest.fixture
def broker(site: Site) -> Broker:
    return Broker(site)


@pytest.fixture
def subscriber(broker: Broker) -> Subscriber:
    return Subscriber(broker)


@pytest.fixture(scope="session")
def package(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The Debian package of the binary under test. Parallel workers build it once between them."""
    folder = tmp_path_factory.getbasetemp()
    file = (folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "firewatchd.deb"
    with file.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not file.exists():
            variables = {**os.environ, "BINARY_UNDER_TEST": str(BINARY)}
            log = subprocess.check_output([ROOT / "deploy/build-deb"], env=variables, text=True)
            shutil.copy(ROOT / re.findall(r"target/\S+\.deb", log)[0], file)
    return file


@pytest.fixture(scope="session")
def clip_folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("clips")


@pytest.fixture(scope="session")
def burning(clip_folder: Path) -> Path:
    """Six seconds of the demo video, with the bin burning throughout."""
    return ffmpeg(clip_folder / "burning.mp4", "-ss 6 -i", DEMO, ENCODING)


@pytest.fixture(scope="session")
def quiet(clip_folder: Path) -> Path:
    """Six seconds of the demo video's yard before the fire, with sensor noise."""
    still = "-vf trim=end_frame=1,loop=-1:1,setpts=N/25/TB,noise=alls=6:allf=t -t 6"
    return ffmpeg(clip_folder / "quiet.mp4", "-i", DEMO, still, ENCODING)


@pytest.fixture(scope="session")
def brief_fire(clip_folder: Path) -> Path:
    """Two seconds of the burning bin, which is less than the default `persist`."""
    return ffmpeg(clip_folder / "brief.mp4", "-ss 6 -i", DEMO, "-t 2 -preset ultrafast")
