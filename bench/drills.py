"""Harms hosts in network namespaces, and sees whether 'accept' names them and 'predict' is right.

It needs root, iproute2's ip and tc, and an idle machine.
"""

import argparse
import json
import os
import signal
import struct
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from jobs import Host, cluster_commands, record_of, run_to_end, started
from network import HOSTS, limit_links, network, require
from runs import RunFailed, output_of, positive

Harm = Callable[[list[int]], None]  # Is given the process that soaks on each rank.
FAST_LINK = 100e6  # Bytes a second. Without a limit, the cores would be what is measured.


def accept(options: argparse.Namespace, hosts: list[Host], harm: Harm | None = None) -> list[str]:
    """The faults that it names."""
    with tempfile.TemporaryDirectory() as folder:
        flags = ["accept", f"--out={folder}", "--device=cpu", f"--model={options.model}", "--peer_timeout_secs=20"]
        flags += [f"--duration={options.seconds}", f"--worker_hosts={','.join(host.address for host in hosts)}"]
        lines = [
            [*host.prefix, options.cnnbench, *flags, "--job_name=worker", f"--task_index={rank}"]
            for rank, host in enumerate(hosts)
        ]
        with started(lines) as ranks:
            if harm:
                while len(list(Path(folder).glob(".roll/*.at.4"))) < len(hosts):  # Until all soak.
                    time.sleep(0.1)
                harm([int(Path(f"/proc/{rank.pid}/task/{rank.pid}/children").read_text()) for rank in ranks])
            log, errors = ranks[0].communicate()
        faults = [line for line in log.splitlines() if line.startswith("FAULT: ")]
        if ranks[0].returncode != (3 if faults else 0):
            raise RunFailed(f"accept ended with status {ranks[0].returncode}:\n{errors}")
        rates = (json.loads(file.read_text())["rate"] for file in sorted(Path(folder).glob("devices/*")))
        print("  images/s:", *(f"{rate:.2f}" if rate else "-" for rate in rates), flush=True)
        print(*(f"  {fault}\n" for fault in faults), sep="", end="")
        return faults


def slow_down(process: int, seconds: float) -> None:
    """Holds it for 30% of the time."""
    deadline = time.monotonic() + seconds
    with suppress(ProcessLookupError):
        while time.monotonic() < deadline:
            for order, pause in ((signal.SIGSTOP, 0.15), (signal.SIGCONT, 0.35)):
                os.kill(process, order)
                time.sleep(pause)


def some_weights(options: argparse.Namespace) -> bytes:
    """Those that every device starts its last layer with."""
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--batch_size=1", "--num_warmup_batches=0", "--num_batches=1", "--init_learning_rate=0"]
        output_of([options.cnnbench, f"--model={options.model}", "--device=cpu", *flags, f"--train_dir={folder}"])
        content = next(Path(folder).glob("*.safetensors")).read_bytes()
    start = 8 + struct.unpack_from("<Q", content)[0]
    start += json.loads(content[8:start])["logits/kernel"]["data_offsets"][0]
    return content[start : start + 64]


def flip_a_bit(process: int, pattern: bytes) -> None:
    """The lowest of one weight, in each copy that the process holds."""
    with open(f"/proc/{process}/mem", "r+b", buffering=0) as memory:
        for line in Path(f"/proc/{process}/maps").read_text().splitlines():
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            content = os.pread(memory.fileno(), end - start, start) if " rw-p " in line else b""
            at = -1
            while (at := content.find(pattern, at + 1)) >= 0:
                os.pwrite(memory.fileno(), bytes([pattern[0] ^ 1]), start + at)


def require_named(faults: list[str], expected: dict[int, str]) -> None:
    for rank, what in expected.items():
        require(any(f"(rank {rank}): {what}" in fault for fault in faults), f"it names rank {rank}: {what}")
    require(len(faults) == len(expected), "it names nothing else")


def drill_faults(options: argparse.Namespace, hosts: list[Host]) -> None:
    weights = some_weights(options)

    def slow_and_flip(soaking: list[int]) -> None:
        flip_a_bit(soaking[3], weights)
        slow_down(soaking[1], options.seconds)

    def kill_a_rank(soaking: list[int]) -> None:
        status = Path(f"/proc/{soaking[2]}/status").read_text()
        os.kill(int(status.split("PPid:")[1].split()[0]), signal.SIGKILL)

    limit_links(FAST_LINK)
    limit_links(FAST_LINK / 2.5, HOSTS[2:3])
    require_named(accept(options, hosts, slow_and_flip), {1: "slow:", 2: "slow link", 3: "silent corruption"})
    limit_links(FAST_LINK)
    require_named(accept(options, hosts, kill_a_rank), {2: "stopped answering"})


def drill_health(options: argparse.Namespace, hosts: list[Host]) -> None:
    limit_links(FAST_LINK)
    alarms = sum(bool(accept(options, hosts)) for _ in range(options.runs))
    require(alarms * 10 <= options.runs, f"{alarms} of {options.runs} runs on healthy hosts raised an alarm")


def drill_prediction(options: argparse.Namespace, hosts: list[Host]) -> None:
    """Each host has one core. The lone run has a twin on the other, as the two share caches and memory."""
    pair = [Host(host.address, ["taskset", "-c", str(core), *host.prefix]) for core, host in enumerate(hosts[:2])]
    with tempfile.TemporaryDirectory() as folder:
        lone, link = Path(folder) / "lone.json", Path(folder) / "link.json"
        for model, batch, bandwidth in (("resnet50", 8, 30e6), ("alexnet", 32, 60e6)):
            limit_links(bandwidth)
            flags = ["--device=cpu", f"--model={model}", f"--batch_size={batch}", "--optimizer=momentum"]
            flags += ["--init_learning_rate=1e-6", "--num_warmup_batches=2", "--num_batches=5"]
            first, twin = ([*host.prefix, options.cnnbench, *flags] for host in pair)
            output_of([*first, "--num_batches=1"])  # Tunes.
            run_to_end([[*first, f"--result_file={lone}"], twin])
            sums = ["allreduce", "--device=cpu", "--max_bytes=16777216", f"--result_file={link}"]
            run_to_end(cluster_commands(options.cnnbench, sums, pair, []))
            table = output_of([options.cnnbench, "predict", str(lone), f"--link={link}"]).splitlines()
            _, predicted, efficiency = next(line.split() for line in table if line.split()[0] == "2")
            measured = record_of(cluster_commands(options.cnnbench, flags, pair, []))["images_per_sec"]
            claim = f"{model} at {bandwidth / 1e6:.0f} MB/s: {predicted} images/s ({efficiency}) predicted"
            require(abs(float(predicted) / measured - 1) < 0.15, f"{claim}, {measured:.2f} measured")


def main() -> None:
    drills = {"faults": drill_faults, "health": drill_health, "prediction": drill_prediction}
    parser = argparse.ArgumentParser("./dev drills", description=__doc__)
    parser.add_argument("--cnnbench", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--only", choices=drills)
    parser.add_argument("--model", default="resnet50_v1.5")
    parser.add_argument("--seconds", type=positive, default=30, help="of each soak")
    parser.add_argument("--runs", type=positive, default=10, help="on healthy hosts")
    options = parser.parse_args()
    with network() as hosts:
        for name in [options.only] if options.only else drills:
            drills[name](options, hosts)


if __name__ == "__main__":
    try:
        main()
    except RunFailed as failure:
        sys.exit(str(failure))
