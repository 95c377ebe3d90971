"""The system's Chromium. Run as a script, it installs one where there is none."""

import os
import shutil
import subprocess
import sys

NAMES = ("chromium", "chromium-browser", "google-chrome")
# It can resolve no name, so neither a page nor the browser itself reaches the network.
ARGUMENTS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"]


def system_chromium():
    return next(filter(None, map(shutil.which, NAMES)), None)


def install():
    if os.geteuid() == 0 and shutil.which("apt-get"):
        subprocess.run(["apt-get", "update", "-qq"], check=False)
        packages = ["apt-get", "install", "-qq", "--no-install-recommends", "chromium", "fonts-liberation"]
        subprocess.run(packages, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"}, check=False)
    if not system_chromium():  # Playwright's own needs no root.
        variables = os.environ | {"PLAYWRIGHT_BROWSERS_PATH": "0"}
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], env=variables, check=True)


if __name__ == "__main__" and not system_chromium():
    install()
