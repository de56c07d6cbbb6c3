"""Runs jobs on 4 hosts that are network namespaces of this machine: gRPC and MPI on limited links, and a partition.

It needs root, and iproute2's ip and tc. The hosts reach nothing but each other.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from jobs import Host, cluster_commands, record_of, run_to_end, started
from network import SWITCH, limit_links, mpi_variables, network, require, run
from runs import RunFailed

SMALL_RUN = ["--device=cpu", "--model=lenet", "--batch_size=8", "--optimizer=momentum", "--init_learning_rate=1e-5"]
TIMEOUT_SECONDS = 10


def losses(record: Any) -> list[float]:
    return [step["loss"] for step in record["steps"]]


def gives_losses_of_one_process(program: str, flags: list[str], record: Any) -> bool:
    expected = losses(record_of([[program, *flags, f"--batch_size={record['global_batch']}"]]))
    return all(abs(a - b) < 1e-3 * b for a, b in zip(losses(record), expected, strict=True))


def check_results(program: str, hosts: list[Host]) -> None:
    limit_links(50e6)
    flags = [*SMALL_RUN, "--num_warmup_batches=0", "--num_batches=3"]
    for name, workers, servers in (("4 workers", hosts, []), ("2 workers and 2 servers", hosts[:2], hosts[2:])):
        record = record_of(cluster_commands(program, flags, workers, servers))
        require(gives_losses_of_one_process(program, flags, record), f"{name} give the losses of one process")
        require(record["transport"] == "gRPC over eth0", f"the transport is {record['transport']}")
        require(record["efficiency"]["bottleneck"] == "communication", "the verdict blames the limited link")


def check_mpi(program: str, hosts: list[Host]) -> None:
    link, message = 50e6, 16 * 2**20
    limit_links(link)
    slots = ",".join(f"{host.address.split(':')[0]}:1" for host in hosts)
    with mpi_variables() as variables:
        launch = [*hosts[0].prefix, *variables, program, "launch", "-H", slots]
        flags = [*SMALL_RUN, "--num_warmup_batches=0", "--num_batches=3"]
        record = record_of([[*launch, *flags]])
        (log,) = run_to_end([[*launch, "allreduce", "--device=cpu", f"--max_bytes={message}"]])
    require(gives_losses_of_one_process(program, flags, record), "4 MPI ranks give the losses of one process")
    require(record["transport"].endswith("over eth0"), f"the transport is {record['transport']}")
    (seconds,) = (float(line.split()[1]) / 1e6 for line in log.splitlines() if line.split()[:1] == [str(message)])
    share = 2 * (len(hosts) - 1) / len(hosts) * message / seconds / link
    require(0.8 <= share <= 1.05, f"they sum 16 MiB at {share:.0%} of the link's bus bandwidth")


def check_partition(program: str, hosts: list[Host]) -> None:
    flags = [*SMALL_RUN, "--num_warmup_batches=1", "--num_batches=100000", f"--peer_timeout_secs={TIMEOUT_SECONDS}"]
    with started(cluster_commands(program, flags, hosts[:2], hosts[2:])) as processes:
        any("images/sec" in line for line in processes[0].stdout or [])
        run(f"ip -n {SWITCH} link set port1 nomaster")
        deadline = time.monotonic() + TIMEOUT_SECONDS
        try:
            errors = [process.communicate(timeout=max(deadline - time.monotonic(), 0.01))[1] for process in processes]
        except subprocess.TimeoutExpired:
            raise RunFailed("FAILED: a process outlived --peer_timeout_secs") from None
        run(f"ip -n {SWITCH} link set port1 master switch")
        require(all(process.returncode == 1 for process in processes), "a partition ends all in time, with status 1")
        require(all(f"worker 1 ({hosts[1].address})" in errors[i] for i in (0, 2, 3)), "the others name worker 1")
        require("ps " in errors[1], "worker 1 names a server")
        require("CNNBENCH_TOKEN" in errors[2], "a server with no token warns")


def measure_overlap(program: str, hosts: list[Host], batch: int) -> None:
    """The transfer is timed alone, in the step that --profile runs launch by launch."""
    flags = ["--device=cpu", "--model=resnet50", "--optimizer=momentum", f"--batch_size={batch}"]
    commands = cluster_commands(program, [*flags, "--num_warmup_batches=2", "--num_batches=4"], hosts[:2], [])

    def mean_seconds(record: Any) -> float:
        return float(record["global_batch"] / record["images_per_sec"])

    limit_links(10e9)
    fast = mean_seconds(record_of(commands))
    gradient_bytes = 4 * 25_559_081
    limit_links(gradient_bytes / (fast / 2))
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "record.json"
        log = run_to_end([[*commands[0], "--profile", f"--result_file={file}"], *commands[1:]])[0]
        record = json.loads(file.read_text())
    transfer = sum(float(line.split()[3]) for line in log.splitlines() if " AllReduce " in line) / 1000
    exposed = min(rank["communication_seconds"] / rank["steps"] for rank in record["ranks"])
    print(f"A step takes {fast:.2f} s on a fast link. On one where its transfer alone takes {transfer:.2f} s, it takes")
    print(
        f"{mean_seconds(record):.2f} s, and the slower rank waits {exposed:.2f} s: {1 - exposed / transfer:.0%} hidden."
    )


def main() -> None:
    parser = argparse.ArgumentParser("./dev hosts", description=__doc__)
    parser.add_argument("--cnnbench", required=True, help=argparse.SUPPRESS)
    parser.add_argument(
        "--overlap", action="store_true", help="also measure how much of ResNet-50's transfer is hidden"
    )
    options = parser.parse_args()
    os.environ.pop("CNNBENCH_TOKEN", None)
    with network() as hosts:
        check_results(options.cnnbench, hosts)
        check_mpi(options.cnnbench, hosts)
        check_partition(options.cnnbench, hosts)
        if options.overlap:
            measure_overlap(options.cnnbench, hosts, 16)


if __name__ == "__main__":
    try:
        main()
    except RunFailed as failure:
        sys.exit(str(failure))
