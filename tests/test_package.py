"""The public names, as tools see them."""

import inspect

import pytest

import clcoop

pytestmark = pytest.mark.host


@pytest.mark.parametrize("name", clcoop.__all__)
def test_inspect_finds_the_source(name):
    assert f" {name}" in inspect.getsource(getattr(clcoop, name))
