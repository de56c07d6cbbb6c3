"""Starts the processes of a cnnbench job, each behind a prefix that may pin it or put it in a network namespace."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runs import RunFailed


@dataclass
class Host:
    address: str
    prefix: list[str] = field(default_factory=list)


@contextmanager
def started(commands: list[list[str]]) -> Iterator[list["subprocess.Popen[str]"]]:
    processes = [subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) for line in commands]
    try:
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def cluster_commands(program: str, flags: list[str], workers: list[Host], servers: list[Host]) -> list[list[str]]:
    """The workers' and then the servers'. With no servers, the workers reduce among themselves."""
    mode = "parameter_server" if servers else "collective_all_reduce"
    roles = {"worker": workers, "ps": servers}
    lists = [f"--{role}_hosts={','.join(host.address for host in hosts)}" for role, hosts in roles.items()]
    return [
        [*host.prefix, program, *flags, *lists, f"--variable_update={mode}", f"--job_name={role}", f"--task_index={i}"]
        for role, hosts in roles.items()
        for i, host in enumerate(hosts)
    ]


def run_to_end(commands: list[list[str]]) -> list[str]:
    """What each printed."""
    with started(commands) as processes:
        outputs = []
        for command, process in zip(commands, processes, strict=True):
            out, err = process.communicate()
            if process.returncode != 0:
                raise RunFailed(f"{' '.join(command)} ended with status {process.returncode}:\n{err[-2000:]}")
            outputs.append(out)
        return outputs


def record_of(commands: list[list[str]]) -> Any:
    """The first command's."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "record.json"
        run_to_end([[*commands[0], f"--result_file={file}"], *commands[1:]])
        return json.loads(file.read_text())
