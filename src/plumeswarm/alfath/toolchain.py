"""Building the firmware and its simavr harness on demand, in the cache directory."""

import hashlib
import shutil
import subprocess
import tempfile
from pathlib import Path

from plumeswarm.jit.cache import get_cache_directory
from plumeswarm.utils.errors import InputError
from plumeswarm.utils.package_data import FIRMWARE

REQUIRED_PACKAGES = "make gcc gcc-avr avr-libc libsimavr-dev libelf-dev"


def _run_make(directory: str) -> None:
    cause = "make is missing"
    if shutil.which("make"):
        shutil.copytree(FIRMWARE, f"{directory}/source", ignore=shutil.ignore_patterns("build"))
        command = ["make", "--silent", "-C", f"{directory}/source", "BUILD=../built", "rig"]
        process = subprocess.run(command, capture_output=True, text=True)
        if process.returncode == 0:
            return
        lines = process.stderr.splitlines()
        cause = next((line for line in lines if "error" in line), lines[0])
    raise InputError(f"cannot build the rig ({cause}); it needs the packages: {REQUIRED_PACKAGES}")


def build_rig() -> Path:
    """Return the directory with `main.elf`, `wheel.elf` and `rig`, building them if outdated."""
    sources = [FIRMWARE / "Makefile", *sorted(FIRMWARE.rglob("*.[ch]"))]
    key = hashlib.sha256(b"\0".join(path.read_bytes() for path in sources)).hexdigest()
    directory = get_cache_directory() / "firmware" / key[:16]
    if not (directory / "rig").exists():
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory) as temporary_directory:
            _run_make(temporary_directory)
            for name in "main.elf", "wheel.elf", "rig":  # `rig` last: it marks completion
                Path(temporary_directory, "built", name).replace(directory / name)
    return directory
