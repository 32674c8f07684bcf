"""A standalone Spark master and its workers, on loopback. They share only compiled kernels."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pyspark

from fityard_workers.backends.java import require_java
from tests.support.processes import until


class Cluster:
    def __init__(self, folder, workers=2, memory="1g"):
        require_java()
        self._folder, self._processes = Path(folder), []
        try:
            self.url = self._start("master.Master", r"master at (spark://\S+)", "--port", "0")[1]
            for number in range(workers):
                own = ("--cores", "1", "--memory", memory, "--work-dir", f"{folder}/work{number}")
                self._start("worker.Worker", "Successfully registered", *own, self.url)
        except BaseException:
            self.__exit__()
            raise

    def _start(self, role, greeting, *arguments):
        home, log = Path(pyspark.__file__).parent, self._folder / f"spark{len(self._processes)}.log"
        own = log.with_suffix("")
        own.mkdir()
        environment = os.environ | {
            # As in Spark's own images, there is no home to write to: this is a file.
            "HOME": str(log),
            "XDG_CACHE_HOME": str(log),
            "TMPDIR": str(own),
            "NUMBA_CACHE_DIR": str(self._folder / "kernels"),  # compiling takes most of a test
            "SPARK_HOME": str(home),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_DIRS": str(own),
            "SPARK_DAEMON_JAVA_OPTS": "-Dspark.master.rest.enabled=false",
            "PYSPARK_PYTHON": sys.executable,
        }
        command = [home / "bin/spark-class", f"org.apache.spark.deploy.{role}"]
        command += ["--host", "127.0.0.1", "--webui-port", "0", *arguments]
        with log.open("w") as output:
            self._processes.append(
                subprocess.Popen(command, stdout=output, stderr=output, env=environment)
            )
        return until(lambda: re.search(greeting, log.read_text()), 120, f"Spark's {role}")

    def _family(self):
        parents = [psutil.Process(process.pid) for process in self._processes]
        return [
            *parents,
            *(child for parent in parents for child in parent.children(recursive=True)),
        ]

    def executors(self):
        workers = [psutil.Process(process.pid) for process in self._processes[1:]]
        return [
            child for worker in workers for child in worker.children() if child.name() == "java"
        ]

    def kill_an_executor(self):
        """Its Python processes go too, as when a machine is lost."""
        victim = self.executors()[0]
        family = [victim, *victim.children(recursive=True)]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._family():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for process in self._processes:
            process.wait()
