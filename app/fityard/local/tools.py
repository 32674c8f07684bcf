"""Programs that the machine may lack, installed from conda-forge into the user's cache."""

import asyncio
import subprocess
import sys
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from fityard.errors import CannotStart


def conda_prefix(package: str, versions: str) -> Path:
    """Return the folder that holds `package`, installing it the first time."""
    prefix = user_cache_path("fityard") / f"{package}-{versions.rstrip('.*')}"
    try:
        _install_once(package, versions, prefix)
    except OSError as error:
        raise CannotStart(
            f"Cannot install {package} into {prefix.parent} ({error.strerror}). Install it with "
            "the system's package manager, or set XDG_CACHE_HOME to a folder that can be written."
        ) from None
    return prefix


def _install_once(package: str, versions: str, prefix: Path) -> None:
    prefix.parent.mkdir(parents=True, exist_ok=True)
    installed = prefix / ".installed"
    with FileLock(f"{prefix}.lock"):
        if not installed.exists():
            print(f"Installing {package} from conda-forge into {prefix}", file=sys.stderr)
            # In a process of its own: rattler's threads must not be alive when we start children.
            command = [sys.executable, "-m", __name__, f"{package} {versions}", str(prefix)]
            result = subprocess.run(command, capture_output=True, text=True, check=False)
            if not installed.exists():
                cause = (result.stderr.strip().splitlines() or ["no reason given"])[-1]
                raise CannotStart(
                    f"Cannot install {package} from conda-forge ({cause}). "
                    "Install it with the system's package manager."
                )


async def _install(spec: str, prefix: Path) -> None:
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], [spec], virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)
    (prefix / ".installed").touch()


if __name__ == "__main__":
    asyncio.run(_install(sys.argv[1], Path(sys.argv[2])))
