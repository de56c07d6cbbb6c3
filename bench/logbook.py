"""Runs commands against a deadline, and keeps what they print and write in one archive that is always whole."""

import os
import shlex
import signal
import subprocess
import tarfile
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

ARCHIVE = "qualify.tar.gz"
SECONDS_BETWEEN_PACKS = 10


@dataclass
class Outcome:
    status: int | None  # None if it ran out of time.
    lines: list[str]


class Logbook:
    def __init__(self, folder: Path, out: Path | None) -> None:
        self.folder = folder
        self._out = out
        self._packing = threading.Lock()

    def say(self, text: str) -> None:
        """It is in the archive before it is printed."""
        with (self.folder / "summary.txt").open("a") as summary:
            print(text, file=summary)
        self.pack()
        print(text, flush=True)

    def run(
        self,
        name: str,
        command: list[str],
        seconds: float,
        shown: bool = False,
        variables: dict[str, str] | None = None,
    ) -> Outcome:
        """Its output goes to NAME.log, and if `shown` also to stdout, line by line."""
        if seconds <= 0:
            return Outcome(None, [])
        process = subprocess.Popen(
            command,
            env=os.environ | (variables or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,  # So that its children can be ended with it.
        )

        def end() -> None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        timer = threading.Timer(seconds, end)
        timer.start()
        lines = []
        try:
            with (self.folder / f"{name}.log").open("w", buffering=1) as log:
                print("$", shlex.join(command), file=log)
                for line in process.stdout or []:
                    log.write(line)
                    lines.append(line)
                    if shown:
                        print(line, end="", flush=True)
            status = process.wait()
            return Outcome(None if status == -signal.SIGKILL and not timer.is_alive() else status, lines)
        finally:
            timer.cancel()
            end()

    def pack(self) -> None:
        if self._out is None:
            return
        with self._packing:
            partial = self._out / f".{ARCHIVE}"
            with tarfile.open(partial, "w:gz", compresslevel=1) as archive:
                for file in sorted(self.folder.rglob("*")):
                    with suppress(FileNotFoundError):  # A run has renamed it meanwhile.
                        archive.add(file, Path("qualify") / file.relative_to(self.folder), recursive=False)
            partial.replace(self._out / ARCHIVE)


@contextmanager
def open_logbook(out: Path | None) -> Iterator[Logbook]:
    """With `out`, the archive in that folder is renewed every few seconds, as the host may go at any time."""
    is_closed = threading.Event()
    with tempfile.TemporaryDirectory() as folder:
        logbook = Logbook(Path(folder), out)

        def keep_packing() -> None:
            while not is_closed.wait(SECONDS_BETWEEN_PACKS):
                logbook.pack()

        packer = threading.Thread(target=keep_packing)
        packer.start()
        try:
            yield logbook
        finally:
            is_closed.set()
            packer.join()
            logbook.pack()
