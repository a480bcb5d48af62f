import pytest
import regex

from reach.arguments import patterns


@pytest.mark.parametrize("pattern", ["a{1000000}", "(a{1000}){1000,}", "(" * 20 + "a" + "b)+" * 20, "(?x)a{1 000 000}"])
def test_a_pattern_that_would_take_gigabytes_to_compile_is_refused(pattern):
    with pytest.raises(regex.error, match="repeats too much"):
        patterns.compiled(pattern)


def test_an_upper_bound_or_an_escaped_brace_costs_nothing():
    assert patterns.matches(r"^([0-9a-f]{32},?){1,1000000}\{99999\}[{99999}]$", "a" * 32 + "{99999}9")
