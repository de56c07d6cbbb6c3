import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
RECORDS = ROOT / "tests/fixtures/tfrecords/clean"
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}


def run(command, variables=None, status=0, **options):
    """Gives what it printed."""
    done = subprocess.run(command, env=os.environ | (variables or {}), timeout=600, **PIPES, **options)
    assert done.returncode == status, done.stdout
    return done.stdout


@contextmanager
def background():
    """Gives a function that starts a process. Those still running at the end are killed."""
    processes = []

    def start(command, variables=None, **options):
        processes.append(subprocess.Popen(command, env=os.environ | (variables or {}), **(PIPES | options)))
        return processes[-1]

    try:
        yield start
    finally:
        for process in processes:
            process.kill()
            process.wait()


def finish(process, status=0):
    output = process.communicate(timeout=600)[0]
    assert process.returncode == status, output
    return output


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
