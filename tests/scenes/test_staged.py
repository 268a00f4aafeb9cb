"""`firewatchd eval` on one scene of each kind that stage.py makes."""

import stage

ONE_OF_EACH = {
    "small-car_park_1-log_fire_close",
    "poster-london_junction_1-van_fire_roadside",
    "beacon-office_tv_1",
    "switched-car_park_1",
    "shaken-controlled_burn_crew",
    "filled-log_fire_close",
    "smoke-lab_red_bag_1",
}


def test_each_kind_of_fire_alarms_and_no_look_alike_does(site, shared):
    chosen = [scene for scene in stage.scenes(shared / "clips") if scene.name in ONE_OF_EACH]
    listing = stage.write(chosen, site.folder)
    score = site.run("eval --json", listing).json_lines()[0]
    assert (score["caught"], score["quiet"], score["false_alarms"]) == (4, 3, [])
    assert score["fire"]["misses"] == score["smoke"]["misses"] == []
