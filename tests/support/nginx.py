"""A real nginx on loopback."""

import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.commands import ROOT
from tests.support.failover import free_port
from tests.support.processes import until

CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path other; uwsgi_temp_path other; scgi_temp_path other;
    server { listen 127.0.0.1:%d %s; %s }
}
"""


def documented_location(url):
    """Return the manual's block, which serves the service at `url` under /fityard."""
    manual = (ROOT / "docs" / "deployment.md").read_text()
    (block,) = re.findall(r"```nginx\n(.*?)```", manual, re.DOTALL)
    return block.replace("http://127.0.0.1:8000", url)


@contextmanager
def nginx(folder, server, listening=""):
    """Run one server with these directives, and yield its port."""
    if not shutil.which("nginx"):
        pytest.skip("nginx is not on PATH")
    port = free_port()
    (folder / "nginx.conf").write_text(CONFIGURATION % (port, listening, server))
    process = subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "error.log"])
    try:
        until((folder / "nginx.pid").exists)
        yield port
    finally:
        process.terminate()
        process.wait()
