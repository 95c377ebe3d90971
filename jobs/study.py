"""Entry point for `ray job submit`. Takes the arguments of `forgery-ray study`."""

import sys

from forgery_ray.cli import app

if __name__ == "__main__":
    app(["study", *sys.argv[1:]])
