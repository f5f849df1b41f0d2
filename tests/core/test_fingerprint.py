from dataclasses import dataclass

import pytest

from evenhand.core.text import fingerprint
from evenhand.language.names import Name


def test_it_outlasts_a_classs_name_fields_and_repr():
    @dataclass
    class Person:
        HASHED = Name.HASHED
        last: str
        first: str
        title: str = "Dr"

    as_released = fingerprint(["Name(first='Ana', last=\"O'Neil\")"])
    assert (
        fingerprint([Person("O'Neil", "Ana")])
        == fingerprint([Name("Ana", "O'Neil")])
        == as_released
    )


def test_an_object_that_does_not_say_what_to_hash_is_refused():
    with pytest.raises(AttributeError, match="HASHED"):
        fingerprint([object()])
