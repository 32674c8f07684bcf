"""The distribution `fityard-client`: its wheel, run with nothing but its own dependencies."""

import ast
import json
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

from tests.support.commands import EXAMPLES, ROOT
from tests.support.processes import START_SECONDS, environment

PROJECT = ROOT / "packaging" / "client"
LIGHT, FULL = (
    tomllib.loads((folder / "pyproject.toml").read_text())["project"] for folder in (PROJECT, ROOT)
)
LIBRARIES = {"httpx", "pydantic", "pydantic_core", "rich", "typer"}
OPTIONAL = {"numpy", "pandas", "pyarrow"}  # for values in memory
# What the commands that run a service, or a model's file, import when they are called.
OF_THE_FULL_PACKAGE = {"api", "local", "logs", "maintenance", "settings", "standalone"}


def files_needed(requirements):
    """Return the installed files of some requirements, and of all that those require."""
    files = set()
    for requirement in map(Requirement, requirements or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            installed = distribution(requirement.name)
            files |= {(str(file), Path(file.locate())) for file in installed.files}
            files |= files_needed(installed.requires)
    return files


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """A folder with the wheel's content."""
    folder = tmp_path_factory.mktemp("light")
    (wheel,) = WheelBuilder(str(PROJECT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "package")
    return folder / "package"


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """A folder with links to the wheel's dependencies, and to nothing else."""
    folder = tmp_path_factory.mktemp("libraries")
    for name, path in files_needed(LIGHT["dependencies"]):
        top = Path(name).parts[0]
        if top not in ("..", "__pycache__") and not (folder / top).exists():
            (folder / top).symlink_to(path.parents[len(Path(name).parts) - 1] / top)
    return folder


@pytest.fixture
def python(package, libraries, service, tmp_path):
    def python(*arguments, status=0):
        result = subprocess.run(
            [sys.executable, "-S", *map(str, arguments)],  # -S hides site-packages
            cwd=tmp_path,
            env=environment(url=service.url) | {"PYTHONPATH": f"{package}:{libraries}"},
            capture_output=True,
            text=True,
            timeout=START_SECONDS,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return python


def test_it_installs_under_40_megabytes(package):
    files = [path for _, path in files_needed(LIGHT["dependencies"])] + [*package.rglob("*")]
    assert sum(path.stat().st_size for path in files if path.is_file()) < 40e6


def test_it_asks_for_what_the_full_package_does():
    assert set(LIGHT["dependencies"]) < set(FULL["dependencies"])
    assert (LIGHT["scripts"], LIGHT["requires-python"]) == (
        FULL["scripts"],
        FULL["requires-python"],
    )


def test_its_modules_import_nothing_else_even_within_functions(package):
    def is_there(module):
        top, *inner = module.split(".")
        if top != "fityard":
            return top in sys.stdlib_module_names | LIBRARIES | OPTIONAL
        path = package.joinpath(top, *inner)
        return path.is_dir() or path.with_suffix(".py").exists() or inner[0] in OF_THE_FULL_PACKAGE

    for file in package.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                assert all(is_there(alias.name) for alias in node.names), (file, node.lineno)
            elif isinstance(node, ast.ImportFrom):
                assert is_there(node.module), (file, node.module)


def test_each_module_loads_and_the_client_trains(python):
    program = f"""
import importlib, importlib.util, pkgutil, fityard
assert not importlib.util.find_spec("numpy")
for module in pkgutil.walk_packages(fityard.__path__, "fityard."):
    if module.name != "fityard.__main__":
        importlib.import_module(module.name)
with fityard.Client() as client:
    job = client.train("lasso", {str(EXAMPLES / "readings.csv")!r}, target="yield")
    print(len(client.predict(job, [[0.5] * 20, [0.1] * 20]).predictions))
"""
    assert python("-c", program).stdout == "2\n"


def test_the_remote_commands_work(python, tmp_path):
    def fityard(*arguments):
        return python("-m", "fityard", *arguments).stdout

    file = EXAMPLES / "readings.csv"
    job = json.loads(fityard("train", "lasso", file, "--target", "yield", "--json"))
    model = job["model"]
    assert job["id"] in fityard("jobs")
    assert "val_r2" in fityard("evaluate", model, file)
    assert len(fityard("predict", model, file).splitlines()) == len(file.read_text().splitlines())
    fityard("predict", model, file, "--job", "--output", "scores.parquet")
    assert (tmp_path / "scores.parquet").read_bytes().startswith(b"PAR1")
    fityard("export", model, "--output", "model.npz")
    assert fityard("import", "model.npz").startswith("mdl_")


@pytest.mark.parametrize(
    "arguments",
    [
        ["serve", "--port", 0],
        ["api", "--port", 0],
        ["worker"],
        ["backup", "backup.zip"],
        ["restore", EXAMPLES / "steps.csv"],
        ["train", "ipm_pa", EXAMPLES / "classes.svm", "--local"],
        ["predict", EXAMPLES / "model.npz", EXAMPLES / "steps.csv"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_any_other_command_says_what_to_install(python, arguments):
    (line,) = python("-m", "fityard", *arguments, status=2).stderr.splitlines()
    assert line.startswith("This command needs the full package fityard.")


@pytest.mark.parametrize(
    ("program", "remedy"),
    [
        ("import fityard; fityard.load('model.npz')", "fityard.load needs the full package"),
        ("from fityard import load", "fityard.load needs the full package"),
        ("import fityard; fityard.Client().upload({'x': [1, 2]})", "pip install numpy pyarrow"),
    ],
)
def test_any_other_call_says_what_to_install(python, program, remedy):
    assert remedy in python("-c", program, status=1).stderr.splitlines()[-1]
