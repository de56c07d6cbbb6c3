"""Four hosts that are network namespaces, and reach nothing but each other. It needs root, ip and tc."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from jobs import Host
from runs import RunFailed, output_of

SWITCH, *HOSTS = (f"cnnbench-{os.getpid()}-{name}" for name in ("switch", 0, 1, 2, 3))


def run(line: str) -> None:
    output_of(line.split(), None)


@contextmanager
def network() -> Iterator[list[Host]]:
    with ExitStack() as stack:
        for name in (SWITCH, *HOSTS):
            run(f"ip netns add {name}")
            stack.callback(run, f"ip netns delete {name}")
        run(f"ip -n {SWITCH} link add name switch up type bridge")
        for i, name in enumerate(HOSTS):
            run(f"ip -n {SWITCH} link add name port{i} up master switch type veth peer name eth0 netns {name}")
            run(f"ip -n {name} address add 192.0.2.{i + 1}/24 dev eth0")
            run(f"ip -n {name} link set eth0 up")
            run(f"ip -n {name} link set lo up")
        yield [Host(f"192.0.2.{i + 1}:50000", ["ip", "netns", "exec", name]) for i, name in enumerate(HOSTS)]


def limit_links(bytes_per_second: float, names: Sequence[str] = HOSTS) -> None:
    for name in names:
        run(f"tc -n {name} qdisc replace dev eth0 root tbf rate {bytes_per_second:.0f}bps burst 256kb latency 100ms")


def require(holds: bool, claim: str) -> None:
    if not holds:
        raise RunFailed(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)
