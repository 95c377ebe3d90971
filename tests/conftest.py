import functools
import os
import tempfile

import pytest
from hypothesis import settings
from making import write_bundle, write_dataset
from proxy import faulty_proxy
from runs import worker_here

from infra.servers import minio_server, ray_head

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes every test of the shared cluster, which costs even when idle. The longest go first."""
    longest = ("head", "test_train_kills", "test_local_cluster", "test_kills")
    groups = {item: "head" if "head" in item.fixturenames else item.path.stem for item in items}
    for item, group in groups.items():
        item.add_marker(pytest.mark.xdist_group(group))
    items.sort(key=lambda item: [*longest, groups[item]].index(groups[item]))


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test sees the developer's cloud account, cluster or cache, or reaches past loopback."""
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory(prefix="ray") as ray_folder:
        for name in [name for name in os.environ if name.startswith(("AWS_", "RAY_"))]:
            patch.delenv(name)
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        base = tmp_path_factory.getbasetemp()  # Parallel workers share their compiled networks.
        patch.setenv(
            "XDG_CACHE_HOME", str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache")
        )
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("RAY_TMPDIR", ray_folder)
        yield


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with minio_server(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def bucket(minio, monkeypatch):
    """The address of a new, empty bucket, with this process pointed at its server."""
    for name, value in minio.variables.items():
        monkeypatch.setenv(name, value)
    return minio.new_bucket()


@pytest.fixture
def buckets(minio, bucket):
    return {"uploads": bucket, "verdicts": minio.new_bucket(), "models": minio.new_bucket()}


@pytest.fixture(params=["disk", "s3"])
def root(request, tmp_path):
    return request.getfixturevalue("bucket") if request.param == "s3" else str(tmp_path)


@pytest.fixture(scope="session")
def head(minio):
    """As it is deployed: every CPU is on another node."""
    with ray_head(minio.variables, cpus=0, takes_jobs=True) as server, server.node(cpus=2):
        yield server


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("dataset"))


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    return write_bundle(tmp_path_factory.mktemp("bundle"))


@pytest.fixture(scope="session")
def small_bundle(tmp_path_factory):
    return write_bundle(tmp_path_factory.mktemp("small-bundle"), ["copy_move"], size=64)


@pytest.fixture
def screen(small_bundle):
    """The whole job, with one worker in this process in place of Ray."""
    with worker_here() as worker:
        yield functools.partial(worker.screen, models=small_bundle, detectors="copy_move")


@pytest.fixture
def proxy(minio, bucket, monkeypatch):
    with faulty_proxy(minio.variables["AWS_ENDPOINT_URL"]) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        yield server


@pytest.fixture
def small_autoencoder(monkeypatch, tmp_path):
    """A real, untrained one, in place of the download. Returns a list of the times that it was asked for."""
    import torch
    from diffusers import AutoencoderKL

    from forgery_ray.training.synthesis import autoencoders

    torch.manual_seed(0)
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 3, "up_block_types": ["UpDecoderBlock2D"] * 3}
    network, calls = AutoencoderKL(block_out_channels=[32] * 3, **blocks).eval(), []
    monkeypatch.setattr(autoencoders, "_network", lambda name: calls.append(name) or network)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return calls
