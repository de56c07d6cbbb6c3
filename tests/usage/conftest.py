"""The program as people meet it: through scripts, manifests and the manual. CNNBENCH is the program."""

import functools
import hashlib
import http.server
import os
import random
import sys
import tarfile
import threading
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    os.environ["PATH"] = f"{os.path.dirname(os.environ['CNNBENCH'])}:{sys.prefix}/bin:{os.environ['PATH']}"
    os.environ["CNNBENCH_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ |= {"CUDA_VISIBLE_DEVICES": "", "OMP_WAIT_POLICY": "passive"}


@pytest.fixture(scope="session")
def cifar(tmp_path_factory):
    """CIFAR-10's binary files, with 8 pictures of noise in each."""
    folder = tmp_path_factory.mktemp("data") / "cifar-10-batches-bin"
    folder.mkdir()
    generator = random.Random(1)
    for name in ("test_batch", *(f"data_batch_{number}" for number in range(1, 6))):
        pictures = (bytes([generator.randrange(10)]) + generator.randbytes(3072) for _ in range(8))
        (folder / f"{name}.bin").write_bytes(b"".join(pictures))
    return folder


@pytest.fixture
def web(cifar, tmp_path):
    """Serves those as an archive under any path, and so as a proxy too."""
    archive = tmp_path / "archive.tar.gz"
    with tarfile.open(archive, "w:gz") as file:
        file.add(cifar, cifar.name)
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def translate_path(self, path):
            requests.append(path)
            return str(archive)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        checksum = hashlib.sha256(archive.read_bytes()).hexdigest()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", checksum=checksum, requests=requests)
        server.shutdown()
