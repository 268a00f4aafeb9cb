import json
import os
import subprocess
from pathlib import Path

import pytest
import stage

ROOT = Path(__file__).parents[2]
CLIPS = ROOT.parent / "shared/clips"
BINARY = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/firewatchd"

ONE_OF_EACH = {
    "small-car_park_1-log_fire_close",
    "poster-london_junction_1-van_fire_roadside",
    "beacon-office_tv_1",
    "switched-car_park_1",
    "shaken-controlled_burn_crew",
    "filled-log_fire_close",
    "smoke-lab_red_bag_1",
}


def test_each_kind_of_fire_alarms_and_no_look_alike_does(tmp_path):
    if not CLIPS.exists():
        assert "CI" not in os.environ, f"{CLIPS} must be there in CI"
        pytest.skip("needs ../shared")
    listing = stage.write([s for s in stage.scenes(CLIPS) if s.name in ONE_OF_EACH], tmp_path)
    score = json.loads(subprocess.check_output([BINARY, "eval", "--json", listing]))
    assert (score["caught"], score["quiet"], score["false_alarms"]) == (4, 3, [])
    assert score["fire"]["misses"] == score["smoke"]["misses"] == []
