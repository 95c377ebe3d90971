"""Install conda-forge's MinIO server into a folder, on a machine that need not have conda."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def main(prefix):
    records = await solve(["conda-forge"], ["minio-server"], virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
