"""The benchmarks treat the sides of a comparison alike, and keep their page in order."""

import pytest

from benchmarks.page import with_table
from benchmarks.timing import Run, take_turns

PAGE = "Prose.\n\n<!-- one -->\n\nMore prose.\n\n<!-- two -->\n| kept |\n\nMeasured on another.\n"


def test_sides_alternate_and_each_time_keeps_the_result_of_its_own_run():
    calls = []

    def side(name, times):
        runs = (Run(seconds, f"{name}{turn}") for turn, seconds in enumerate(times))

        def run():
            calls.append(name)
            return next(runs)

        return run

    fastest = take_turns(3, side("a", [3, 1, 2]), side("b", [4, 6, 5]))

    assert calls == ["a", "b"] * 3
    assert fastest == [Run(1, "a1"), Run(4, "b0")]


def test_writing_again_replaces_only_that_suites_table_and_machine():
    first = with_table(PAGE, "one", "| a |\n| b |", "an old machine")
    second = with_table(first, "one", r"| \1 |", "a new machine")

    written = "<!-- one -->\n| \\1 |\n\nMeasured on a new machine.\n"
    assert second == PAGE.replace("<!-- one -->\n", written)


def test_a_table_without_a_place_on_the_page_is_refused():
    with pytest.raises(ValueError, match="no line <!-- three -->"):
        with_table(PAGE, "three", "| a |", "a machine")
