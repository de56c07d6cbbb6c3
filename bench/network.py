"""Four hosts that are network namespaces, and reach nothing but each other. It needs root, ip and tc."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from jobs import Host
from runs import RunFailed, output_of

SWITCH, *HOSTS = (f"cnnbench-{os.getpid()}-{name}" for name in ("switch", 0, 1, 2, 3))


def run(line: str) -> None:
    output_of(line.split())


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


@contextmanager
def mpi_variables() -> Iterator[list[str]]:
    """The start of a command line under which mpirun enters the hosts in place of ssh, and keeps to their links."""
    with tempfile.TemporaryDirectory() as folder:
        agent = Path(folder) / "enter"
        agent.write_text(
            "#!/bin/sh\n"
            "name=$((${1##*.} - 1)); shift\n"
            f'exec ip netns exec {HOSTS[0][:-1]}$name unshare --uts sh -c "hostname host$name; $*"\n'
        )
        agent.chmod(0o755)
        # The hosts share one kernel, so UCX would use its memory. They also share too few cores to spin on.
        settings = ["OMPI_MCA_pml=ob1", "OMPI_MCA_btl=tcp,self", "OMPI_MCA_mpi_yield_when_idle=1"]
        yield ["env", f"PRTE_MCA_plm_ssh_agent={agent}", *settings]


def limit_links(bytes_per_second: float, names: Sequence[str] = HOSTS) -> None:
    for name in names:
        run(f"tc -n {name} qdisc replace dev eth0 root tbf rate {bytes_per_second:.0f}bps burst 256kb latency 100ms")


def require(holds: bool, claim: str) -> None:
    if not holds:
        raise RunFailed(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)
