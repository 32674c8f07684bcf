"""The engine's one Spark context, which starts with a job and stops once it has been idle."""

import importlib.util
import ipaddress
import os
import socket
import sys
import threading
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import fityard
import fityard_workers
from fityard.errors import Unavailable
from fityard_workers.backends.java import require_java

CONNECT_SECONDS = 5
IDLE_SECONDS = 300
DEFAULTS = {
    "spark.app.name": "fityard",
    "spark.log.level": "ERROR",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.cores.max": "16",  # a standalone master would otherwise hand over all that it has
    "spark.dynamicAllocation.enabled": "false",  # it forbids barrier stages
    "spark.barrier.sync.timeout": "120s",  # the default is a year
    # With too few slots, Spark would by default wait ten minutes before it gives up.
    "spark.scheduler.barrier.maxConcurrentTasksCheck.maxFailures": "2",
    "spark.scheduler.barrier.maxConcurrentTasksCheck.interval": "1s",
}


def obstacle() -> str | None:
    """Return why Spark cannot be used, or None if it can."""
    if importlib.util.find_spec("pyspark") is None:
        return "PySpark is not installed; install fityard's extra `spark`"
    return None


class Spark:
    """The connection to one Spark master. `settings` override DEFAULTS."""

    def __init__(self, master: str, settings: Mapping[str, str], scratch: Path) -> None:
        self._master, self._settings, self._scratch = master, settings, scratch
        self.is_local = master == "local" or master.startswith("local[")
        self._context: Any = None
        self._idle_seconds = settings.get("spark.fityard.idleSeconds", IDLE_SECONDS)
        self._lock, self._users = threading.Lock(), 0
        self._timer: threading.Timer | None = None

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep the context during the block. Some time after the last use, its executors go."""
        timer = threading.Timer(float(self._idle_seconds), self._stop_if_idle)
        timer.daemon = True
        with self._lock:
            self._users += 1
            if self._timer:
                self._timer.cancel()
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                self._timer = timer
                timer.start()

    def _stop_if_idle(self) -> None:
        with self._lock:
            latest = threading.current_thread() is self._timer
            if latest and not self._users and self._context is not None:
                self._forget()

    def setting(self, name: str, default: str) -> str:
        """Return a setting of the running context."""
        return str(self.context().getConf().get(name, default))

    def slots(self) -> int:
        """Count the tasks that the executors can run at once."""
        jvm_context = self._context._jsc.sc()
        profile = jvm_context.resourceProfileManager().defaultResourceProfile()
        return int(jvm_context.maxNumConcurrentTasks(profile))

    def context(self) -> Any:
        """Return the SparkContext. Start one first if there is none, or if it has died."""
        if self._context is not None and not self._alive():
            self._forget()
        if self._context is None:
            self._start()
        return self._context

    def _alive(self) -> bool:
        with suppress(Exception):  # py4j has many ways to report a dead JVM
            return not self._context._jsc.sc().isStopped()
        return False

    def _forget(self) -> None:
        """Stop the context and its JVM, so that the next one starts afresh."""
        from pyspark import SparkContext

        with suppress(Exception):
            self._context.stop()
        if gateway := SparkContext._gateway:  # a JVM keeps the settings that it started with
            gateway.proc.kill()
            gateway.proc.wait()
        SparkContext._gateway = SparkContext._jvm = None
        self._context = SparkContext._active_spark_context = None

    def _start(self) -> None:
        from pyspark import SparkConf, SparkContext

        require_java()
        settings = DEFAULTS | {"spark.master": self._master, "spark.local.dir": str(self._scratch)}
        if self._master.startswith("local") or self._reach_master():
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
            settings["spark.driver.host"] = settings["spark.driver.bindAddress"] = "127.0.0.1"
        # PySpark reads only the variable, though Spark documents that the setting comes first.
        python = self._settings.get("spark.pyspark.python") or os.environ.get("PYSPARK_PYTHON")
        os.environ["PYSPARK_PYTHON"] = python or sys.executable
        try:
            self._context = SparkContext(
                conf=SparkConf().setAll([*(settings | dict(self._settings)).items()])
            )
        except Exception as error:
            self._forget()
            raise Unavailable(
                "spark_unavailable",
                f"Spark did not start on {self._master}: {cause_of(error)}. "
                "Check the worker's FITYARD_SPARK_MASTER and FITYARD_SPARK_CONF.",
            ) from error
        if not self.is_local:
            self._context.addPyFile(str(self._pack_code()))

    def _reach_master(self) -> bool:
        """Refuse at once if no standalone master answers. Tell whether it is on loopback."""
        if not self._master.startswith("spark://"):
            return False
        for address in self._master.removeprefix("spark://").split(","):
            try:
                parts = urlsplit(f"//{address}")
                with socket.create_connection(
                    (parts.hostname, parts.port or 0), CONNECT_SECONDS
                ) as link:
                    return ipaddress.ip_address(link.getpeername()[0]).is_loopback
            except (OSError, ValueError) as error:
                reason = error
        raise Unavailable(
            "spark_unavailable",
            f"The Spark master {self._master} does not answer: {reason}. "
            "Start it, or correct the worker's FITYARD_SPARK_MASTER.",
        )

    def _pack_code(self) -> Path:
        """Zip this code for the executors, so that they need no installed fityard."""
        path = self._scratch / "fityard-code.zip"
        with zipfile.ZipFile(path, "w") as archive:
            for package in (fityard, fityard_workers):
                root = Path(package.__path__[0])
                for file in sorted(root.rglob("*.py")):
                    archive.write(file, file.relative_to(root.parent))
        return path


def cause_of(error: BaseException) -> str:
    """Pick the telling line out of a Java or Python traceback."""
    lines = [line.strip(": \t") for line in str(error).splitlines() if not line[:1].isspace()]
    named = [line for line in lines if "Error: " in line or "Exception: " in line]
    python = [line for line in named if not line.startswith(("org.", "java.", "Caused by"))]
    return (python or named or lines or [type(error).__name__])[0][:300].rstrip(".")
