"""Writes the folder of an acceptance of 128 hosts with 8 GPUs each, with a few faults of every kind."""

import json
import random
import shutil
from pathlib import Path

STORED = Path(__file__).parents[1] / "fixtures/acceptance_schema_1"
ODD_HOST = "<b>gpu100</b>"


def samples(generator, rate, is_hot):
    for minute in range(120):
        heat = min(minute / 40, 1)
        loss = 0.3 * heat if is_hot else 0
        yield {
            "seconds": 60,
            "busy_seconds": 55,
            "images": round(55 * rate * (1 - loss) * generator.gauss(1, 0.002)),
            "megahertz": 1980 * (1 - loss),
            "watts": generator.gauss(650, 4) * (1 - loss / 2),
            "celsius": 45 + (44 if is_hot else 24) * heat,
            "throttles": ["heat"] if loss else [],
        }


def write_big_cluster(folder):
    generator = random.Random(1)
    hosts = [ODD_HOST if rank // 8 == 100 else f"gpu{rank // 8:03}" for rank in range(1024)]
    shutil.copytree(STORED, folder)
    (folder / "acceptance.json").write_text(json.dumps({"hosts": hosts, "command": "cnnbench accept", "started": "-"}))
    for rank, host in enumerate(hosts):
        if host == "gpu017":
            continue
        soak = {"checksum": "1", "repeats": 8000, "mismatches": int(rank == 700), "first_mismatch_seconds": 5000}
        soak["samples"] = list(samples(generator, generator.gauss(3000, 30), rank in (83, 411)))
        device = {
            "host": host,
            "device": f"gpu:{rank % 8}",
            "name": "Made-up GPU",
            "identity": {"pci_address": f"0000:{rank % 8 + 1}8:00.0", "serial": str(1650000000000 + rank)},
            "setup": {"driver": "570" if host == ODD_HOST else "580", "link_width": "x8" if rank == 250 else "x16"},
            "stage": "the soak" if rank == 900 else None,
            "workload": "resnet50_v1.5 at batch 64 in tf32",
            "batch": 64,
            "peak_flops": 3.9e14,
            "peak_bandwidth": 3e12,
            "soak": soak,
        }
        (folder / f"devices/{rank}.json").write_text(json.dumps(device))
    pairs = [(rank, (rank + 8 * step) % 1024) for rank in range(1024) for step in (1, 5, 20)]
    links = [
        {"from": a, "to": b, "bytes_per_second": generator.gauss(2e10 if 555 in (a, b) else 4.5e10, 5e8)}
        | {"latency_seconds": 8e-6, "transport": "NCCL"}
        for a, b in pairs
        if "gpu017" not in (hosts[a], hosts[b])
    ]
    (folder / "links.json").write_text(json.dumps({"links": links}))
    joint = json.loads((folder / "joint_run.json").read_text())
    (folder / "joint_run.json").write_text(json.dumps(joint | {"images_per_sec": 2.0e6}))
