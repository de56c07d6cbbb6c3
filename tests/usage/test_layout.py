"""The source keeps the shape that docs/architecture.md promises."""

import graphlib
import re
from collections import defaultdict
from pathlib import Path

SOURCE = Path(__file__).parents[2] / "src"


def test_no_folders_include_each_other():
    uses = defaultdict(set)
    for file in SOURCE.rglob("*.*"):
        folder = str(file.parent.relative_to(SOURCE))
        uses[folder] |= set(re.findall(r'#include "(.+)/', file.read_text())) - {folder}
    order = list(graphlib.TopologicalSorter(uses).static_order())  # It raises an error that names any cycle.
    assert order.index("base") < order.index("cli")


def test_each_header_opens_with_what_it_is_for():
    opening = re.compile(r"(#pragma once\n\n)?// \S")
    assert [str(file) for file in SOURCE.rglob("*.h") if not opening.match(file.read_text())] == []
