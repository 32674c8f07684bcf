"""The examples in the docstrings of `fityard.Client`, run against a real service."""

import doctest
import inspect

from fityard import Client, NotPassed

MAIN_METHODS = {"upload", "reread", "submit", "train", "wait", "follow", "predict", "export"}
MAIN_METHODS |= {
    "evaluate",
    "set_alias",
    "alias_history",
    "rollback",
    "predict_job",
    "download_output",
}


def test_the_examples_give_the_output_that_they_show(service, monkeypatch):
    monkeypatch.setenv("FITYARD_URL", service.url)
    members = [member for owner in Client.__mro__ for member in vars(owner).values()]
    methods = filter(inspect.isfunction, members)
    docstrings = {owner.__name__: inspect.getdoc(owner) or "" for owner in (Client, *methods)}
    assert {name for name, text in docstrings.items() if ">>>" in text} >= MAIN_METHODS

    # Later examples use the names of earlier ones, so they run as one, in the order of the source.
    names = {"Client": Client, "NotPassed": NotPassed}
    text = "\n\n".join(docstrings.values())
    examples = doctest.DocTestParser().get_doctest(text, names, "Client", None, 0)
    report = []
    result = doctest.DocTestRunner(verbose=False).run(
        examples, out=report.append, clear_globs=False
    )
    examples.globs["client"].close()
    assert not result.failed, "".join(report)
