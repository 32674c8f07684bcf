"""The `fityard` command, as a shell would run it."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.processes import START_SECONDS, environment

FITYARD = [sys.executable, "-m", "fityard"]
ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


def fityard(*arguments, status=0, stdin=None, **settings):
    result = subprocess.run(
        [*FITYARD, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        text=True,
        env=environment(**settings),
        timeout=START_SECONDS,
    )
    assert result.returncode == status, result.stdout + result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result


def shell_environment(folder, url, **settings):
    """Have `fityard` on the PATH, and curl take the documented address for that of `url`."""
    (folder / ".curlrc").write_text(f'connect-to = "127.0.0.1:8000:{url.partition("//")[2]}"\n')
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return environment(url=url, **settings) | {"PATH": path, "CURL_HOME": str(folder)}
