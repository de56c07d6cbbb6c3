"""Reads ctest's JSON list of tests, and prints those that are in a folder of tests/ or whose name matches."""

import json
import re
import sys

(wanted,) = sys.argv[1:]
for test in json.load(sys.stdin)["tests"]:
    source = next((p["value"] for p in test.get("properties", []) if p["name"] == "DEF_SOURCE_LINE"), "")
    if f"/tests/{wanted.strip('/')}/" in source or re.search(wanted, test["name"]):
        print(test["name"])
