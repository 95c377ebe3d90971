"""Entry point for `ray job submit`. Takes the arguments of `forgery-ray screen`."""

import sys

from forgery_ray.cli import app

if __name__ == "__main__":
    app(["screen", *sys.argv[1:]])
