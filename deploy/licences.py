#!/usr/bin/env python3
"""Prints the licences of the crates in the binary. Fails if one can't be combined with AGPL-3.0."""

import json
import re
import subprocess
import sys
from pathlib import Path

COMPATIBLE = {
    *("0BSD", "Apache-2.0", "Apache-2.0 WITH LLVM-exception", "BSD-2-Clause", "BSD-3-Clause"),
    *("BSL-1.0", "CC0-1.0", "ISC", "MIT", "MIT-0", "MPL-2.0", "Unicode-3.0", "Unlicense", "Zlib"),
}


def is_compatible(expression: str) -> bool:
    """Whether an SPDX licence expression allows use under AGPL-3.0. Some crates write / for OR."""
    while inner := re.search(r"\(([^()]*)\)", expression):
        expression = expression.replace(inner[0], "MIT" if is_compatible(inner[1]) else "other")
    choices = re.split(" OR |/", expression)
    return any(all(name.strip() in COMPATIBLE for name in each.split(" AND ")) for each in choices)


def cargo(words: str) -> str:
    command = ["cargo", *words.split(), "--locked"]
    return subprocess.check_output(command, cwd=Path(__file__).parent, text=True)


def main() -> None:
    linked = {
        tuple(line.split()[:2]) for line in cargo("tree --edges normal --prefix none").splitlines()
    }
    texts: dict[str, list[str]] = {}
    for crate in json.loads(cargo("metadata --format-version 1 --filter-platform host-tuple"))[
        "packages"
    ]:
        name, licence = f"{crate['name']} {crate['version']}", crate["license"] or "none"
        if not crate["source"] or (crate["name"], f"v{crate['version']}") not in linked:
            continue
        if not is_compatible(licence):
            sys.exit(f"{name} is under {licence}, which is not known to be compatible")
        print(f"{name}: {licence}")
        for file in sorted(Path(crate["manifest_path"]).parent.iterdir()):
            if file.is_file() and re.match("licen[cs]e|copying|notice", file.name.lower()):
                texts.setdefault(file.read_text(errors="replace"), []).append(name)
    for text, names in texts.items():
        print(f"\n---- {', '.join(names)} ----\n\n{text}")


if __name__ == "__main__":
    main()
