"""Each page's commands, in a real shell, on small stand-ins for the files that the page names.

A block after a `<!-- not run: WHY -->` line is left out.
"""

import os
import re
import shutil

import pytest
import timm
import yaml
from commands import run
from making import encoded, photo, write_files
from timm.models._hub import save_for_hf

from infra import local
from infra.servers import BIN, ROOT

BLOCK = re.compile(r"(<!-- not run: .*? -->\n)?```(sh|python)\n(.*?)```", re.DOTALL)
PAGES = [ROOT / "docs/screening.md", ROOT / "README.md"]  # Later pages use the first one's run.
PAGES += sorted(set(ROOT.glob("docs/*.md")) - set(PAGES))


@pytest.fixture
def folder(tmp_path, dataset):
    folder = shutil.copytree(dataset.parent, tmp_path / "data").parent
    shutil.copytree(ROOT / "jobs", folder / "jobs")
    shutil.copytree(folder / "data/images", folder / "dataset")
    write_files(folder / "photos", {f"{n}.jpg": encoded(photo(n), "JPEG") for n in range(8)})
    write_files(
        folder / "sample/authentic", {f"{n}.jpg": encoded(photo(n, (128, 128)), "JPEG") for n in range(640)}
    )
    study = {
        "detector": "copy_move",
        "data": {"one": "data/manifest.csv"},
        "grid": {"epochs": [1]},
        "repeats": 1,
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    classifier = timm.create_model("test_resnet", num_classes=2)
    save_for_hf(classifier, folder / "classifier", {"label_names": ["real", "fake"]}, safe_serialization=True)
    (folder / "run").symlink_to("sample-run")
    marks = (f"{folder}/sample/authentic/{n}.jpg,authentic\n" for n in range(8))
    (folder / "decisions.csv").write_text(f"uri,label\n{''.join(marks)}")
    return folder


def test_every_pages_commands_run(folder, head):
    blocks = [block for page in PAGES for skipped, *block in BLOCK.findall(page.read_text()) if not skipped]
    try:
        for kind, code in blocks:
            program = ["bash", "-ec", code] if kind == "sh" else [BIN / "python", "-c", code]
            done = run(program, head.variables | {"PATH": f"{BIN}:{os.environ['PATH']}"}, cwd=folder)
            assert done.returncode == 0, f"{code}\n{done.stdout}{done.stderr}"
        assert [path.name for path in sorted(folder.glob(".cluster/*"))] == ["log", "minio", "pid"]
    finally:
        local.stop(folder / ".cluster")
    made = (
        "out/report.html",
        "evidence.png",
        "calibrated/splice.json",
        "paper/copy_move.json",
        "results/results.csv",
    )
    assert [name for name in made if not (folder / name).exists()] == []
