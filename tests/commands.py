"""The product, run as its users run it."""

import os
import subprocess

from infra.servers import BIN, ROOT


def command(*arguments):
    return [str(BIN / "forgery-ray"), *map(str, arguments)]


def run(arguments, variables=None, **options):
    environment = os.environ | (variables or {})
    return subprocess.run(arguments, env=environment, capture_output=True, text=True, timeout=400, **options)


def submit(head, *arguments):
    start = [BIN / "ray", "job", "submit", "--address", head.dashboard, "--working-dir", ".", "--"]
    return run([*start, "python", *map(str, arguments)], head.variables, cwd=ROOT)
