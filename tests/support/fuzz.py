"""Feeds mutated files to the readers, with numba's bounds checks on.

    python -m tests.support.fuzz [CASES [SEED]]

A reader must give a dataset whose arrays agree, or one of our errors. Anything else ends the run.
"""

import os
import random
import sys
import tempfile

SEEDS = {
    "libsvm": b"1 qid:3 1:0.5 30:2e-3 # c\r\n-1 7:1 2:1\n\n0 18446744073709551615:1\n",
    "ldac": b"2 3:1 0:2\n0\n1 7:4\n",
    "uci": b"3\n4\n3\n1 2 1\n1 4 2\n3 1 5\n",
    "csv": b'Title\n"",a,b,d\n1,"1,234.5",x,2025-03-04\n2,$7,"y\n""z",13/4/25\nTotal,1241.5,,\n'
    b"\nSource: us,,,\n",
    "jsonl": b'{"a": 1, "b": {"c": "x"}, "d": "2025-03-04"}\n{"a": 2.5, "b": null, "e": [1]}\n',
    "arff": b"% c\n@relation t\n@attribute 'a b' real\n@attribute y {u,'v w'}\n"
    b"@attribute d date 'dd.MM.yy'\n@data\n1.5,u,04.03.25\n{0 2, 1 'v w'},{2}\n?,u,? % c\n",
    "text": b"oak elm\n\n\xe6\xa2\x85\xe9\x9b\xa8\n",
}
PIECES = [
    *(bytes([b]) for b in b' \t\r\n:,;|."#-+e019{}[]%\\\0\xff'),
    b"9" * 20,
    b"1e308",
    b"NA",
    b"qid:",
    b"'",
]
LINE_OPTIONS = [{}, {}, {"skip_footer": 1}, {"drop_lines": "3"}, {"skip_rows": 1}]


def mutated(draw, content):
    for _ in range(draw.randint(1, 5)):
        start = draw.randrange(len(content) + 1)
        end = start + draw.choice([0, 0, 1, 1, 3, 12])
        insert = draw.choice(
            [b"", draw.choice(PIECES), draw.choice(PIECES), content[start:end] * 3]
        )
        content = content[:start] + insert + content[end:]
    return content


def main(cases=20_000, seed=0):
    from fityard.data.matrix import Matrix
    from fityard.errors import FityardError
    from fityard.features.description import describe, preview
    from tests.support.tables import read

    draw, accepted = random.Random(seed), 0
    for _ in range(cases):
        format_ = draw.choice(list(SEEDS))
        content, options = mutated(draw, SEEDS[format_]), draw.choice([{}, {"format": format_}])
        if format_ == "csv":
            options |= draw.choice(LINE_OPTIONS)
        try:
            dataset = read(content, **options)
            describe(dataset)
            preview(dataset, 5).model_dump_json()
            if isinstance(dataset, Matrix):
                indptr, indices, _ = dataset.rows.arrays
                assert list(indptr) == sorted(indptr) and indptr[-1] == len(indices)
                assert all(indices < dataset.rows.width)
            accepted += 1
        except FityardError:
            continue
        except Exception:
            print(f"Failed on {content!r} with {options}", file=sys.stderr)
            raise
    print(f"{accepted} of {cases} were read, and the rest refused")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:  # cached kernels have no bounds checks
        os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=cache)
        main(*map(int, sys.argv[1:]))
