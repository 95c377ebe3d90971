import inspect
import typing

import pytest
from commands import command, run

import forgery_ray
from forgery_ray import options, settings
from infra.servers import BIN, ROOT


def test_imports_point_one_way():
    done = run([BIN / "lint-imports", "--no-cache"], cwd=ROOT)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("name", [name for name in forgery_ray.__all__ if name.islower()])
def test_each_functions_typed_keywords_are_its_settings(name):
    *arguments, keywords = inspect.signature(getattr(forgery_ray, name)).parameters.values()
    typed = typing.get_type_hints(getattr(options, keywords.annotation.removesuffix("]").split(".")[1]))
    fields = getattr(settings, f"{name.title()}Settings").model_fields
    assert {argument.name for argument in arguments} | typed.keys() == {"config", *fields}


def test_the_version_is_the_changelogs_newest():
    newest = (ROOT / "CHANGELOG.md").read_text().split("## ")[1].split()[0]
    assert run(command("--version")).stdout == f"forgery-ray {newest}\n"
