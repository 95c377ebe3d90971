import re
from pathlib import Path

from forgery_ray import settings
from forgery_ray.cli import app
from forgery_ray.runs.rows import SCHEMA
from forgery_ray.training.recipe import load_recipe

DOCS = Path(__file__).parents[1] / "docs"


def table(heading):
    section = (DOCS / "reference.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"^\| `(\w+)` \| (.*?) \|", section, re.MULTILINE)


def test_the_column_table_is_the_schema():
    assert table("Columns") == [(field.name, str(field.type)) for field in SCHEMA]


def test_the_settings_table_is_complete():
    commands = {
        name.removesuffix("Settings").lower(): own
        for name, own in vars(settings).items()
        if name.endswith("Settings")
    }
    for command in (
        each.callback.__name__ for each in app.registered_commands if each.callback.__name__ != "demo"
    ):
        assert {name for name, users in table("Settings") if command in users} == set(
            commands[command].model_fields
        )


def test_the_example_recipe_loads(tmp_path):
    (tmp_path / "r.yaml").write_text(
        re.search(r"```yaml\n(.*?)```", (DOCS / "training.md").read_text(), re.DOTALL)[1]
    )
    assert load_recipe(str(tmp_path / "r.yaml"), "copy_move").augmentation.blur == 3
