"""Training on two nodes with its checkpoints in MinIO, while parts of it are killed."""

import json
import re

from commands import command
from making import upload

from forgery_ray import storage
from forgery_ray.training.state import checkpoint_header
from infra.servers import family, kill_tree, ray_head, running, wait_until

EPOCHS = 8


def test_training_goes_on_after_the_driver_a_worker_and_a_node_die(minio, bucket, dataset, tmp_path):
    upload(dataset.parent, bucket)
    recipe, log = tmp_path / "small.yaml", tmp_path / "log"
    recipe.write_text("preprocessing: {size: 64}\nsplit: {validation: 0.2, test: 0.2}\n")
    train = command("train", f"{bucket}/manifest.csv", f"{bucket}/bundle", "--detector", "copy_move")
    train += ["--recipe", str(recipe), "--epochs", str(EPOCHS), "--workers", "2", "--min-workers", "1"]

    def starts():
        return [tuple(map(int, found)) for found in re.findall(r"from epoch (\d+) on (\d+)", log.read_text())]

    def after_an_epoch_of_start(number):
        wait_until(lambda: len(starts()) == number and f"Epoch {starts()[-1][0]}/" in log.read_text(), job)

    with ray_head(minio.variables, cpus=1) as head, head.node(cpus=3) as node, log.open("w") as stderr:
        # Ray Train first waits this long for the dead node, whose CPUs it still counts.
        variables = head.variables | {"RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "10"}
        with running(train, variables, stderr=stderr) as job:
            after_an_epoch_of_start(1)
        saved = checkpoint_header(storage.read_bytes(f"{bucket}/bundle/copy_move.checkpoint"))["history"]
        with running(train, variables, stderr=stderr) as job:
            after_an_epoch_of_start(2)
            assert len(family(head.process, "RayTrainWorker")) == 1
            (worker,) = family(node, "RayTrainWorker")
            worker.kill()
            after_an_epoch_of_start(3)
            kill_tree(node)
            assert job.wait(300) == 0, log.read_text()

    epochs, workers = zip(*starts(), strict=True)
    assert (workers, list(epochs)) == ((2, 2, 2, 1), sorted(set(epochs)))
    card = json.loads(storage.read_bytes(f"{bucket}/bundle/copy_move.json"))
    history, validation = card["training"]["history"], card["training"]["data"]["splits"]["validation"]
    assert ([record["epoch"] for record in history], history[: len(saved)]) == (
        list(range(1, EPOCHS + 1)),
        saved,
    )
    assert {record["validation"]["samples"] for record in history} == {sum(validation.values())}
    assert set(card["results"]) == {"validation", "test"}
