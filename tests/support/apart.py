"""`fityard serve`, with a data folder for the API and for each worker, as on many machines."""

import sys
from itertools import count
from pathlib import Path

from fityard.local import serve

APART = sys.executable, "-P", __file__  # the `program` of a Serve


def main():
    from fityard.cli.main import main

    child, numbers = serve.Child, count()

    def in_its_own_folder(name, command, environment, **options):
        own = Path(environment["FITYARD_DATA_DIR"]).with_name(f"machine{next(numbers)}")
        return child(name, command, environment | {"FITYARD_DATA_DIR": str(own)}, **options)

    serve.Child = in_its_own_folder
    main()


if __name__ == "__main__":
    main()
