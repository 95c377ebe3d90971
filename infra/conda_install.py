"""Install programs from conda-forge, without conda: conda_install.py FOLDER NAME..."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def main(prefix: str, *names: str) -> None:
    records = await solve(["conda-forge"], names, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
