import json
import os
import re
import signal
import subprocess
import time
from contextlib import suppress

import pytest
import yaml
from processes import ROOT, background, finish, free_port, run

FILES = sorted((ROOT / "deploy/kubernetes").glob("*.yaml"))
OBJECTS = {
    (each["kind"], each["metadata"]["name"]): each for file in FILES for each in yaml.safe_load_all(file.read_text())
}
MPI_PODS = {role: spec["template"] for role, spec in OBJECTS["MPIJob", "cnnbench"]["spec"]["mpiReplicaSpecs"].items()}
SHORT = ["--batch_size=4", "--num_warmup_batches=0", "--kernels=library"]
MPIJOB_KIND = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: mpijobs.kubeflow.org}
spec:
  group: kubeflow.org
  scope: Namespaced
  names: {kind: MPIJob, plural: mpijobs}
  versions:
    - name: v2beta1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
"""


@pytest.fixture
def kubectl(tmp_path):
    """The start of a command line for a real API server on loopback."""
    store, peers, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    run(["openssl", "genrsa", "-out", tmp_path / "key"])
    (tmp_path / "tokens").write_text("secret,tester,1,system:masters\n")
    etcd = ["etcd", f"--listen-client-urls={store}", f"--advertise-client-urls={store}", f"--listen-peer-urls={peers}"]
    server = ["kube-apiserver", f"--etcd-servers={store}", "--bind-address=127.0.0.1", f"--secure-port={port}"]
    server += [
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--cert-dir=.",
        "--token-auth-file=tokens",
    ]
    server += [
        "--service-account-key-file=key",
        "--service-account-signing-key-file=key",
        "--service-account-issuer=test",
    ]
    line = ["kubectl", f"--server=https://127.0.0.1:{port}", "--token=secret", "--kubeconfig=/dev/null"]
    line += [f"--certificate-authority={tmp_path}/apiserver.crt", f"--cache-dir={tmp_path}/cache"]
    with background() as start, open(tmp_path / "log", "w") as log:
        daemons = [start(command, cwd=tmp_path, stdout=log) for command in (etcd, server)]
        while subprocess.run([*line, "get", "namespace", "default"], capture_output=True).returncode != 0:
            assert all(daemon.poll() is None for daemon in daemons), (tmp_path / "log").read_text()
            time.sleep(0.5)
        yield line


def test_an_api_server_takes_the_manifests(kubectl):
    run([*kubectl, "apply", "-f", "-"], input=MPIJOB_KIND)
    run([*kubectl, "wait", "--for=condition=established", "crd/mpijobs.kubeflow.org"])
    dry_run = [*kubectl, "apply", "--dry-run=server", "--validate=strict", "-f"]
    assert run([*dry_run, FILES[0].parent]).count("created (server dry run)") == len(OBJECTS)
    for pod in MPI_PODS.values():
        template = json.dumps({"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "pod"}, "template": pod})
        run([*dry_run, "-"], input=template)
        assert "imagee" in run([*dry_run, "-"], input=template.replace('"image"', '"imagee"'), status=1)


class Cluster:
    """Turns a container into a local command. Volumes become folders, and the pods' names addresses on loopback."""

    def __init__(self, folder, web):
        self.places = {"/data": f"{folder}/data", "/runs": f"{folder}/runs", "/opt/cnnbench": str(ROOT)}
        self.variables = {"DATA_URL": web.url, "DATA_SHA256": web.checksum}
        (service,) = (name for kind, name in OBJECTS if kind == "Service")
        self.names = {
            f"{name}-{index}.{service}:50000": f"127.0.0.1:{free_port()}"
            for (kind, name), job in OBJECTS.items()
            if kind == "Job" and job["spec"]["template"]["spec"]["subdomain"] == service
            for index in range(job["spec"]["completions"])
        }

    def command(self, container, index=0):
        variables = {}
        for source in container.get("envFrom", []):
            data = OBJECTS["ConfigMap", source["configMapRef"]["name"]]["data"]
            variables |= {name: self.variables.get(name, value) for name, value in data.items()}
        for entry in container.get("env", []):
            source = entry.get("valueFrom", {})
            variables[entry["name"]] = str(index) if "fieldRef" in source else entry.get("value", "the secret")

        def local(word):
            word = re.sub(r"\$\((\w+)\)", lambda match: variables[match[1]], word)
            word = re.sub(r"[\w.-]+:50000", lambda match: self.names[match[0]], word)
            return re.sub(f"(?<![^=])({'|'.join(self.places)})", lambda match: self.places[match[1]], word)

        return [local(word) for word in container["command"]], variables


@pytest.mark.parametrize("evicted", ["worker", "ps"])
def test_servers_and_workers_resume_after_an_eviction(tmp_path, web, evicted):
    cluster = Cluster(tmp_path, web)
    pods = {role: OBJECTS["Job", f"cnnbench-{role}"]["spec"]["template"]["spec"] for role in ("ps", "worker")}
    with background() as start:

        def start_pod(role, index):
            for container in pods[role].get("initContainers", []):
                run(*cluster.command(container))
            command, variables = cluster.command(pods[role]["containers"][0], index)
            return start(command + ([*SHORT, "--num_epochs=20"] if role == "worker" else []), variables)

        running = {(role, index): start_pod(role, index) for role in pods for index in (0, 1)}
        assert any("images/sec" in line for line in running["worker", 0].stdout)
        running[evicted, 1].send_signal(signal.SIGTERM)
        failed = {("worker", 0), ("worker", 1), (evicted, 1)}
        for pod in failed:
            finish(running[pod], status=143)
            rules = OBJECTS["Job", f"cnnbench-{pod[0]}"]["spec"]["podFailurePolicy"]["rules"]
            assert {"action": "Ignore", "onExitCodes": {"operator": "In", "values": [143]}} in rules
        running |= {pod: start_pod(*pod) for pod in failed}
        logs = {pod: finish(process) for pod, process in running.items()}
    assert re.search("Successfully loaded model.*Accuracy @ 1", logs["worker", 0], re.S)
    assert (tmp_path / "runs/servers_and_workers/model.ckpt-100.safetensors").exists()
    assert len(web.requests) == 1


def test_the_mpijobs_launcher_trains_on_the_hosts_of_its_file(tmp_path, web):
    cluster = Cluster(tmp_path, web)
    run(*cluster.command(MPI_PODS["Worker"]["spec"]["initContainers"][0]))
    command, variables = cluster.command(MPI_PODS["Launcher"]["spec"]["containers"][0])
    (tmp_path / "hostfile").write_text("localhost slots=2\n")
    variables = {name: value.replace("/etc/mpi", str(tmp_path)) for name, value in variables.items()}
    assert "8 global" in run([*command, *SHORT, "--num_epochs=1"], variables)
    assert (tmp_path / "runs/mpijob/model.ckpt-5.safetensors").exists()


def test_the_pbs_script_starts_a_rank_for_each_line_of_the_node_file(tmp_path):
    (tmp_path / "nodes").write_text("localhost\nlocalhost\n")
    (tmp_path / "run.flags").write_text("--model=lenet\n--batch_size=3\n--num_batches=1\n")
    variables = {"PBS_O_WORKDIR": str(tmp_path), "PBS_NODEFILE": str(tmp_path / "nodes"), "FLAGFILE": "run.flags"}
    assert "6 global" in run(["bash", ROOT / "deploy/pbs/train.pbs"], variables)


ENDLESS = ["--model=lenet", "--batch_size=2", "--num_batches=1000000", "--kernels=library"]
# As the real one does, it answers SIGTERM by killing its task.
SRUN = """#!/bin/bash
[[ $1 != --help ]] || exit 0
while [[ $1 == --* ]]; do shift; done
"$@" &
echo $! >task
trap 'kill -KILL $!' TERM
wait $!
"""


def test_the_slurm_script_saves_when_it_is_cancelled(tmp_path):
    (tmp_path / "srun").write_text(SRUN)
    (tmp_path / "srun").chmod(0o755)
    with background() as start:
        command = ["bash", ROOT / "deploy/slurm/train.sbatch", *ENDLESS, "--train_dir=run"]
        script = start(command, {"PATH": f"{tmp_path}:{os.environ['PATH']}"}, cwd=tmp_path)
        assert any("images/sec" in line for line in script.stdout)
        script.terminate()
        os.kill(int((tmp_path / "task").read_text()), signal.SIGTERM)
        assert "saved at step" in finish(script, status=143)


def test_the_pbs_script_saves_when_its_whole_session_is_signalled(tmp_path):
    (tmp_path / "nodes").write_text("localhost\nlocalhost\n")
    (tmp_path / "run.flags").write_text("\n".join([*ENDLESS, "--train_dir=run"]))
    variables = {"PBS_O_WORKDIR": str(tmp_path), "PBS_NODEFILE": str(tmp_path / "nodes"), "FLAGFILE": "run.flags"}
    with background() as start:
        script = start(["bash", ROOT / "deploy/pbs/train.pbs"], variables, start_new_session=True)
        assert any("images/sec" in line for line in script.stdout)
        for process in [int(name) for name in os.listdir("/proc") if name.isdigit()]:
            with suppress(ProcessLookupError):
                if os.getsid(process) == script.pid:
                    os.kill(process, signal.SIGTERM)
        assert "saved at step" in finish(script, status=143)


def test_the_conda_recipe_has_the_projects_versions():
    recipe = yaml.safe_load((ROOT / "deploy/conda/recipe.yaml").read_text())
    assert run(["cnnbench", "--version"]) == f"cnnbench {recipe['package']['version']}\n"
    libraries = (ROOT / "environment.yml").read_text().split("# Libraries\n")[1].split("  #")[0]
    pins = [pin.replace(".*", "").replace("=", " ") for pin in yaml.safe_load(libraries)]
    assert [pin.replace(".*", "") for pin in recipe["requirements"]["host"]] == pins


def test_the_workflow_is_valid():
    run(["actionlint", *(ROOT / ".github/workflows").iterdir()])


@pytest.mark.parametrize(
    ("line", "offered"),
    [("acc", "accept"), ("--num_warm", "--num_warmup_batches="), ("--precision=b", "bf16"), ("--model=len", "lenet")],
)
def test_completion(line, offered):
    call = 'COMP_LINE="cnnbench $0" COMP_POINT=99 COMP_CWORD=1 _cnnbench; echo "${COMPREPLY[@]}"'
    assert run(["bash", "-c", f"source <(cnnbench completion); {call}", line]) == f"{offered}\n"
