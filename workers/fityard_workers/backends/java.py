"""A Java for Spark: the machine's if it is new enough, else conda-forge's."""

import os
import re
import shutil
import subprocess

from fityard.errors import CannotStart, Unavailable
from fityard.local.tools import conda_prefix

OLDEST = 17


def _version(program: str | None) -> int:
    try:
        banner = subprocess.run([program or "java", "-version"], capture_output=True, text=True)
    except OSError:
        return 0
    match = re.search(r'version "(\d+)', banner.stderr)
    return int(match[1]) if match else 0


def require_java() -> None:
    """Leave the environment so that Spark finds a Java that it can use."""
    if home := os.environ.get("JAVA_HOME"):
        if _version(f"{home}/bin/java") < OLDEST:
            raise Unavailable(
                "no_java",
                f"The worker's JAVA_HOME, {home}, holds no Java {OLDEST} or newer, and Spark needs "
                "one. Correct it, or unset it to have one installed.",
            )
    elif _version(shutil.which("java")) < OLDEST:
        try:
            os.environ["JAVA_HOME"] = str(conda_prefix("openjdk", f"{OLDEST}.*") / "lib" / "jvm")
        except CannotStart as error:
            raise Unavailable("no_java", f"Spark needs Java {OLDEST} or newer. {error}") from None
