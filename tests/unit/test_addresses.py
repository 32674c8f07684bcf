"""Which addresses lie under an operator's prefix."""

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fityard.addresses import Address

PREFIXES = [Address.parse(text) for text in ("s3://lake/open/", "https://files.example/open")]


def is_allowed(text):
    try:
        return any(Address.parse(text).lies_under(prefix) for prefix in PREFIXES)
    except ValueError:
        return False


@pytest.mark.parametrize(
    "text",
    [
        "s3://lake/open",
        "s3://lake/open/year=2024/a b#1.csv",
        "HTTPS://Files.Example:443/open/a%20b.csv?signature=x/../y",
    ],
)
def test_an_address_under_a_prefix_is_allowed(text):
    assert is_allowed(text)


@pytest.mark.parametrize(
    "text",
    [
        "s3://lake/opened/a.csv",
        "s3://lake-2/open/a.csv",
        "s3://lake.other/open/a.csv",
        "s3://lake/open/../closed/a.csv",
        "s3://lake/open//a.csv",
        "s3://lake:9/open/a.csv",
        "s3://lake/",
        "http://files.example/open/a.csv",
        "https://files.example:8443/open/a.csv",
        "https://files.example.test/open/a.csv",
        "https://files.example@other.test/open/a.csv",
        "https://files.example\\@other.test/open/a.csv",
        "https://files.example/open/%2e%2e/a.csv",
        "https://files.example/open/%252e%252e/a.csv",
        "https://files.example/open/..;/a.csv",
        "https://files.example/open/a%2f..%2f..%2fb.csv",
        "https://files.example/open/a.csv\n",
        "https://fileſ.example/open/a.csv",
        "file:///open/a.csv",
        "",
    ],
)
def test_any_other_is_not(text):
    assert not is_allowed(text)


@given(st.lists(st.sampled_from([*"/.%?#@:;\\ a", "..", "2e", "2F", "open"]), max_size=8))
def test_what_is_allowed_stays_under_the_prefix_as_an_http_client_reads_it(pieces):
    text = "https://files.example/open" + "".join(pieces)
    if is_allowed(text):
        url = httpx.URL(Address.parse(text).url)
        assert (url.host, url.port) == ("files.example", None)
        assert f"{url.path}/".startswith("/open/") and ".." not in url.path.split("/")
