"""What the commands that call a service share: its flags, the client, and the exit status."""

import inspect
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from fityard.cli.display import note

if TYPE_CHECKING:
    from fityard.client import Client

NOT_PASSED, BAD_CALL, NO_SERVICE, INTERRUPTED = 1, 2, 3, 130
Url = Annotated[str | None, typer.Option(help="The service; by default FITYARD_URL.")]
FromUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="In place of FILE: the service fetches it.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Write JSON, and nothing else, to stdout.")]
READ_FLAGS: dict[str, tuple[Any, str, str]] = {
    "name": (str, "--file-name", "The dataset's name; by default the file's."),
    "format": (str, "--format", "libsvm, csv, parquet, jsonl, xlsx, arff, npz, text, uci or ldac."),
    "encoding": (str, "--encoding", "Of a text file; by default UTF-8."),
    "delimiter": (str, "--delimiter", "One character, tab or space."),
    "decimal": (str, "--decimal", "The decimal mark: . or ,"),
    "dates": (str, "--dates", "dmy or mdy."),
    "sheet": (str, "--sheet", "Of a workbook: its name, or its number from 1."),
    "header": (bool, "--header/--no-header", "Whether the first row names the columns."),
    "names": (list[str], "--names", "The columns' names, with commas between them."),
    "skip_rows": (int, "--skip-rows", "Lines above the table."),
    "skip_footer": (int, "--skip-footer", "Lines below the table."),
    "drop_lines": (list[str], "--drop-lines", "Lines to leave out, as in 2 or 2,7-9."),
    "missing": (list[str], "--missing", "As in '***,-99'. With '' only an empty cell is missing."),
    "types": (list[str], "--types", "As in zip:category,age:number."),
}


def with_read_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command a flag for each dataset option. It receives those given as `options`."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        options = {name: arguments.pop(f"read_{name}") for name in READ_FLAGS}
        command(options={k: v for k, v in options.items() if v is not None}, **arguments)

    flags = [
        inspect.Parameter(
            f"read_{name}",
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind | None, typer.Option(flag, help=text)],
        )
        for name, (kind, flag, text) in READ_FLAGS.items()
    ]
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
    run.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in [*own, *flags]}
    return run


def source_of(file: str | None) -> Any:
    """Return what the client takes for a FILE argument, in which `-` is stdin."""
    return sys.stdin.buffer if file == "-" else file


def require_one_source(file: str | None, from_url: str | None) -> None:
    """Refuse a call with both a FILE and --from-url, or with neither."""
    if (file is None) == (from_url is None):
        raise typer.BadParameter("Name a file, or else give --from-url.", param_hint="FILE")


def fail(message: str, status: int) -> NoReturn:
    """Print an error, and end the command with the exit `status`."""
    note(f"error: {message}")
    raise typer.Exit(status)


@contextmanager
def connected(url: str | None, token: str | None = None) -> Iterator["Client"]:
    """Yield a client, and turn whatever goes wrong into one line and an exit status."""
    from fityard.client import Client

    # A newer service's value is printed as it came, whatever type this release expects.
    warnings.filterwarnings("ignore", "Pydantic serializer warnings")
    with reported(), Client(url, token) as client:
        yield client


@contextmanager
def reported() -> Iterator[None]:
    """Turn a refusal, or a file that cannot be read, into one line and an exit status."""
    from fityard.client import NotPassed, ServiceError, Unreachable

    try:
        yield
    except NotPassed as error:
        fail(str(error), NOT_PASSED)
    except ServiceError as error:
        unavailable = isinstance(error, Unreachable) or (error.status or 0) >= 500
        remedy = " This command reads it from FITYARD_TOKEN." if error.status == 401 else ""
        fail(f"{error}{remedy}", NO_SERVICE if unavailable else BAD_CALL)
    except BrokenPipeError:  # as under `| head`, which Typer ends quietly
        raise
    except OSError as error:
        fail(f"{error.filename or 'A file'}: {error.strerror}. Check the path.", BAD_CALL)
    except ValueError as error:
        fail(str(error), BAD_CALL)
