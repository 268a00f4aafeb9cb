"""What all the Python tests share."""

import os

import pytest
from rig import DEMO, ROOT, ffmpeg
from rig.broker import Broker, Subscriber
from rig.site import Site

LIVE = "-r 25 -g 50 -bf 0 -preset ultrafast"


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the long forms of the fault tests")


@pytest.fixture
def long(request):
    return request.config.getoption("--long")


@pytest.fixture
def shared():
    """Labelled footage and the reference model, which are not in the repository."""
    path = ROOT.parent / "shared"
    if not path.exists():
        assert "CI" not in os.environ, f"{path} must be there in CI"
        pytest.skip("needs ../shared")
    return path


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


@pytest.fixture
def broker(site):
    return Broker(site)


@pytest.fixture
def subscriber(broker):
    return Subscriber(broker)


@pytest.fixture(scope="session")
def burning(tmp_path_factory):
    return ffmpeg(tmp_path_factory.mktemp("clips") / "burning.mp4", "-ss 6 -i", DEMO, LIVE)


@pytest.fixture(scope="session")
def quiet(tmp_path_factory):
    """The demo's yard before the fire, with sensor noise."""
    still = "-vf trim=end_frame=1,loop=-1:1,setpts=N/25/TB,noise=alls=6:allf=t -t 6"
    return ffmpeg(tmp_path_factory.mktemp("clips") / "quiet.mp4", "-i", DEMO, still, LIVE)
