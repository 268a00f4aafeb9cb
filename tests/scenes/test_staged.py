import json
import subprocess

import stage
from rig import BINARY

ONE_OF_EACH = {
    "small-car_park_1-log_fire_close",
    "poster-london_junction_1-van_fire_roadside",
    "beacon-office_tv_1",
    "switched-car_park_1",
    "shaken-controlled_burn_crew",
    "filled-log_fire_close",
    "smoke-lab_red_bag_1",
}


def test_each_kind_of_fire_alarms_and_no_look_alike_does(tmp_path, shared):
    chosen = [scene for scene in stage.scenes(shared / "clips") if scene.name in ONE_OF_EACH]
    listing = stage.write(chosen, tmp_path)
    score = json.loads(subprocess.check_output([BINARY, "eval", "--json", listing]))
    assert (score["caught"], score["quiet"], score["false_alarms"]) == (4, 3, [])
    assert score["fire"]["misses"] == score["smoke"]["misses"] == []
