"""What can be checked of the deployment files without a cloud."""

import re
import shutil
from string import Template

import botocore.session
import kubernetes_validate
import pyarrow as pa
import pytest
import yaml
from botocore.validate import validate_parameters
from commands import command, run
from making import small, upload, write_files
from ray.autoscaler._private.util import prepare_config, validate_config
from roles import ROLES, assumed

import forgery_ray
from forgery_ray import storage
from forgery_ray.runs.rows import SCHEMA
from infra.servers import BIN, ROOT

TERRAFORM = ROOT / ".tools/terraform"
VALUES = dict.fromkeys(
    ("name", "namespace", "uploads", "verdicts", "models", "repository", "registry"), "acme"
)
VALUES |= {"region": "eu-west-1", "ami": "ami-1", "subnet": "subnet-1", "security_group": "sg-1"}
IMAGES = {kind: f"acme:{forgery_ray.__version__}-{kind}" for kind in ("cpu", "cuda")}


def documents(path):
    return list(yaml.safe_load_all(Template((ROOT / path).read_text()).safe_substitute(VALUES)))


def test_cluster_yaml_is_valid_private_and_scales_to_zero():
    config = prepare_config(*documents("cluster.yaml"))
    validate_config(config)
    request = (
        botocore.session.get_session().get_service_model("ec2").operation_model("RunInstances").input_shape
    )
    for node in config["available_node_types"].values():
        machine = {name: value for name, value in node["node_config"].items() if name != "SubnetIds"}
        validate_parameters(machine | {"MinCount": 1, "MaxCount": 1}, request)
        assert not node.get("min_workers")
    gpu = config["available_node_types"]["gpu"]
    assert 8 <= gpu["resources"]["CPU"] / gpu["resources"]["GPU"] <= 16
    assert [config["docker"]["image"], gpu["docker"]["worker_image"]] == list(IMAGES.values())
    commands = [line for name, lines in config.items() if name.endswith("_commands") for line in lines]
    assert not re.search(r"pip|0\.0\.0\.0", "\n".join(commands))  # Ray's defaults have both.
    assert (config["auth_mode"], config["provider"]["use_internal_ips"]) == ("token", True)


@pytest.mark.parametrize("name", ["screen", "train", "nightly"])
def test_kuberays_pods_fit_the_schema_and_the_image(name):
    account, resource = documents(f"infra/kuberay/{name}.yaml")
    kubernetes_validate.validate(account, "1.33", strict=True)
    job = resource["spec"].get("jobTemplate", resource["spec"])
    cluster = job["rayClusterSpec"]
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, **group["template"]}
        kubernetes_validate.validate(pod, "1.33", strict=True)
        (container,) = pod["spec"]["containers"]
        assert (
            container["image"]
            == IMAGES["cuda" if "nvidia.com/gpu" in container["resources"]["limits"] else "cpu"]
        )
        assert pod["spec"]["serviceAccountName"] == account["metadata"]["name"]
    assert f"\nray=={cluster['rayVersion']}\n" in (ROOT / "requirements.lock").read_text()
    assert job["backoffLimit"] > 0
    assert not re.search("--overwrite|--restart", job["entrypoint"])  # A retry would start again.


def test_terraform_is_valid_and_applies_to_a_mock(tmp_path):
    shutil.copytree(
        ROOT / "infra", tmp_path / "infra", ignore=shutil.ignore_patterns(".terraform*", "*.tfstate*")
    )
    shutil.copy(ROOT / "cluster.yaml", tmp_path)
    for step in (
        ["init", f"-plugin-dir={TERRAFORM}/plugins"],
        ["fmt", "-check", "-recursive"],
        ["validate"],
        ["test"],
    ):
        done = run(
            [TERRAFORM / "bin/terraform", *step],
            {"CHECKPOINT_DISABLE": "1"},
            cwd=tmp_path / "infra/terraform",
        )
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_dockerfile_passes_its_linter():
    done = run([BIN / "hadolint", ROOT / "infra/Dockerfile"])
    assert done.returncode == 0, done.stdout


def test_athenas_columns_are_the_rows():
    def hive(kind):
        if pa.types.is_list(kind):
            return f"array<{hive(kind.value_type)}>"
        if pa.types.is_struct(kind):
            return f"struct<{','.join(f'{field.name}:{hive(field.type)}' for field in kind)}>"
        return {"int32": "int", "bool": "boolean", "timestamp[us, tz=UTC]": "timestamp"}.get(
            str(kind), str(kind)
        )

    assert documents("infra/terraform/columns.yaml") == [[[field.name, hive(field.type)] for field in SCHEMA]]


def test_the_screening_role_allows_the_whole_job_and_no_more(buckets, small_bundle, screen, monkeypatch):
    uploads, output = (
        write_files(buckets["uploads"], {f"authentic/{n}": small(n) for n in range(3)}),
        buckets["verdicts"],
    )
    upload(small_bundle, buckets["models"])
    for name, value in assumed("screen", buckets).items():
        monkeypatch.setenv(name, value)
    job = run(command("screen", uploads, output, "--models", buckets["models"], "--detectors", "copy_move"))
    assert job.returncode == 0, job.stderr
    assert screen(uploads, output).inputs.unchanged == screen(uploads, output, overwrite=True).inputs.new == 3
    assert b"image/webp" in storage.read_bytes(forgery_ray.report(output, thumbnails=True))
    assert len(forgery_ray.query(output, "FROM verdicts WHERE status = 'ok'")) == 3
    for use in ("uploads", "models"):
        with pytest.raises(storage.StorageError, match="denied"):
            storage.write_bytes(f"{buckets[use]}/a", b"")


def test_the_machines_roles_cover_those_that_jobs_are_run_under():
    assert ROLES["worker"] == ROLES["train"]
    assert ROLES["head"] == ROLES["screen"] | ROLES["train"]
