"""ReFrame tests for cnnbench. They read its JSON files, and never its log.

    reframe -c cnnbench_checks.py -r -S num_tasks=16 -S num_tasks_per_node=8 -S min_images_per_sec=2000

Start one task for each GPU, or on CPUs one for each socket.
"""

import json
import shlex
import statistics
from pathlib import Path
from typing import Any

import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import performance_function, run_before, sanity_function, variable


class CnnbenchTest(rfm.RunOnlyRegressionTest):
    program = variable(str, value="cnnbench")
    model = variable(str, value="resnet50_v1.5")
    flags = variable(str, value="")  # More flags for the program, as in a shell.
    min_images_per_sec = variable(float, value=0.0)  # The limit for each device. 0 means none.

    valid_systems = ["*"]
    valid_prog_environs = ["builtin"]
    tags = {"cnnbench"}

    def set_command(self, *words: str) -> None:
        self.executable = self.program
        words += (f"--model={self.model}", "--result_file=result.json")
        self.executable_opts = [*map(shlex.quote, words), self.flags]
        self.keep_files += ["result.json"]

    def result(self) -> Any:
        path = Path(self.stagedir) / "result.json"
        sn.evaluate(sn.assert_true(path.exists(), f"cnnbench wrote no result. {self.job.stderr} says why."))
        return json.loads(path.read_text())


@rfm.simple_test
class CnnbenchTraining(CnnbenchTest):
    descr = "Trains an image classifier on synthetic data, on all tasks together."

    @run_before("run")
    def train(self) -> None:
        self.set_command("--optimizer=momentum")

    @sanity_function
    def is_sound(self) -> Any:
        record = self.result()
        return sn.all(
            [
                sn.assert_true(record["finished"], "the run did not finish"),
                sn.assert_false(record["non_finite_loss"], "the loss is not finite"),
                sn.assert_ge(self.device_rate(), self.min_images_per_sec, "{0} images/s for each device is below {1}"),
            ]
        )

    @performance_function("images/s")
    def total_rate(self) -> float:
        return float(self.result()["images_per_sec"])

    @performance_function("images/s")
    def device_rate(self) -> float:
        record = self.result()
        return float(record["images_per_sec"]) / len(record["ranks"])


@rfm.simple_test
class CnnbenchAcceptance(CnnbenchTest):
    descr = "Tests every device and link, and names the slow or faulty ones."
    duration = variable(str, value="60s")

    @run_before("run")
    def accept(self) -> None:
        floor = f"--min_images_per_sec={self.min_images_per_sec}"
        self.set_command("accept", "--out=acceptance", f"--duration={self.duration}", floor)
        self.keep_files += ["acceptance"]

    @sanity_function
    def passes(self) -> Any:
        verdict = self.result()
        reasons = verdict["failures"] or ["the speed could not be judged. Set min_images_per_sec."]
        drain = [f"Drain: {verdict['drain']}"] if verdict["drain"] else []
        message = " ".join(reasons + drain).replace("{", "{{").replace("}", "}}")  # ReFrame formats it.
        return sn.assert_eq(verdict["verdict"], "pass", message)

    def rates(self) -> list[float]:
        return [device["images_per_sec"] for device in self.result()["devices"]]

    @performance_function("images/s")
    def slowest_device(self) -> float:
        return min(self.rates())

    @performance_function("images/s")
    def median_device(self) -> float:
        return statistics.median(self.rates())
