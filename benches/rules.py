"""What each rule contributes: `firewatchd eval` with one setting changed at a time."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from rig import BINARY


def both_classes(*settings: str) -> str:
    return "\n".join(f"rules.{name}.{each}" for name in ("fire", "smoke") for each in settings)


def verifier_scores(score: float) -> str:
    return both_classes(f"min_verifier_score = {score}", f"faint_verifier_score = {score}")


VARIANTS = {
    "defaults": "",
    "no-verifier": "verifier.enabled = false",
    "no-change": both_classes("min_change = 0"),
    "no-travel": both_classes("travel_weight = 1"),
    "no-faint": both_classes("min_confidence = 0.26"),
    "no-persist": both_classes("persist = '0s'"),
    "scores-0.5": verifier_scores(0.5),
    "scores-0.7": verifier_scores(0.7),
    "scores-0.95": verifier_scores(0.95),
    "low-sensitivity": "sensitivity = 'low'",
}


def summary(listing: Path, settings: str) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as config:
        print(settings, file=config, flush=True)
        command: list[str | Path] = [BINARY, "eval", "--json", "--config", config.name, listing]
        score = json.loads(subprocess.check_output(command))
    fire, smoke = (score[name]["clips"] - len(score[name]["misses"]) for name in ("fire", "smoke"))
    return (
        f"{len(score['false_alarms'])} false, caught {score['caught']} of {score['burning']}, "
        f"fire {fire}, smoke {smoke}, delay {score['median_delay_s']} s, dozing {score['dozing']}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("listing", type=Path, help="a clips.json")
    parser.add_argument("--only", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    args = parser.parse_args()
    for name in args.only:
        print(f"{name:<16}{summary(args.listing, VARIANTS[name])}", flush=True)


if __name__ == "__main__":
    main()
