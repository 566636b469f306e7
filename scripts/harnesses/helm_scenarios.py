"""Prints tables/_logs/helm_scenarios.json from HELM's schemas. Usage: helm_scenarios.py helm/benchmark/static"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import yaml

# Where leaderboards disagree about a scenario, the general ones come first.
LEADING = ("schema_capabilities", "schema_safety", "schema_lite", "schema_classic")

paths = sorted(Path(sys.argv[1]).glob("schema_*.yaml"))
paths.sort(key=lambda path: LEADING.index(path.stem) if path.stem in LEADING else len(LEADING))
groups = defaultdict(list)
for path in paths:
    schema = yaml.safe_load(path.read_text(encoding="utf-8"))
    losses = {metric["name"] for metric in schema.get("metrics", ()) if metric.get("lower_is_better")}
    for group in schema.get("run_groups", ()):
        environment = group.get("environment") or {}
        if metric := environment.get("main_name"):
            main = [metric, environment.get("main_split"), metric in losses]
            if main not in groups[group["name"]]:
                groups[group["name"]].append(main)
print("{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(groups[name])}" for name in sorted(groups)) + "\n}")
