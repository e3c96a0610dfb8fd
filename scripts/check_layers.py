"""Checks that each folder of include/yoke/detail includes only what docs/architecture.md allows it."""

import re
import sys
from functools import cache
from pathlib import Path

# A folder may also include whatever those that it names may.
MAY_INCLUDE = {
    "tuning": [],
    "util": ["tuning"],
    "io": ["util"],
    "process": ["util"],
    "region": ["util"],
    "sync": ["process"],
    "control": ["region"],
    "memory": ["region", "sync"],
    "graph": ["memory"],
    "device": ["memory"],
    "instruction": ["graph", "device"],
    "schedule": ["instruction", "control"],
    "backend": ["instruction"],
    "launch": ["backend"],
    "observe": ["schedule", "io"],
    "runtime": ["observe", "backend"],
    "impl": ["runtime", "launch"],
}
# These build on the public headers. They know nothing of scheduling or of the back ends.
OPT_IN_PARTS = ("algorithm", "train", "mpi")
FOR_OPT_IN_PARTS = ("util", "io", "process", "region", "sync", "control", "memory", "graph", "device", "launch")
# The executor's hooks for a part that runs graphs for it, and adds up their reports.
HOOKS = ("runtime/entry_points.hpp", "runtime/rank_group.hpp", "observe/run_watch.hpp", "observe/report_sums.hpp")

DETAIL = "detail/"


@cache
def reach_of(folder: str) -> frozenset[str]:
    return frozenset({folder}).union(*map(reach_of, MAY_INCLUDE[folder]))


def folder_of(header: str) -> str:
    return header.split("/")[1]


def includes_of(root: Path, header: str) -> list[str]:
    return re.findall(r"^\s*#\s*include <yoke/(.+?)>", (root / header).read_text(encoding="utf-8"), re.MULTILINE)


def internals_behind(root: Path, header: str) -> set[str]:
    """The header itself, or those that a public one brings. Its definitions in impl/ may be compiled apart."""
    if header.startswith(DETAIL):
        return {header}
    declared = [each for each in includes_of(root, header) if not each.startswith(DETAIL + "impl/")]
    return set().union(*(internals_behind(root, each) for each in declared))


def is_allowed(root: Path, folder: str, included: str) -> bool:
    if folder not in OPT_IN_PARTS:
        return all(folder_of(each) in reach_of(folder) for each in internals_behind(root, included))
    if not included.startswith(DETAIL):
        return True
    return folder_of(included) in (folder, "tuning", *FOR_OPT_IN_PARTS) or included.removeprefix(DETAIL) in HOOKS


def find_faults(root: Path) -> list[str]:
    faults = []
    for header in sorted(str(path.relative_to(root)) for path in (root / DETAIL).rglob("*") if path.is_file()):
        folder = folder_of(header)
        if folder not in (*MAY_INCLUDE, *OPT_IN_PARTS):
            faults.append(f"{header}: its folder is in no layer")
            continue
        refused = [each for each in includes_of(root, header) if not is_allowed(root, folder, each)]
        faults += [f"{header}: {folder}/ may not include {each}" for each in refused]
    return faults


if __name__ == "__main__":
    sys.exit("\n".join(find_faults(Path(sys.argv[1]))) or 0)
