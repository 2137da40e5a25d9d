"""Python functions as the `keep` of select."""

import numpy as np
import pytest
from helpers import many, random_items, same, upload

import clcoop
from clcoop import select


@clcoop.fuse
def is_kept(x, limit, weights):
    return (x % 3 == 2) & (x * weights > limit)


def test_one_function_serves_both(queue):
    host, weights = random_items(many(queue), low=-50, high=50), random_items(many(queue), "f2")
    x = upload(queue, host)
    for limit in (-20, 35):
        mask = is_kept.__wrapped__(host, limit, weights)
        same(select(x, is_kept, args={"weights": weights, "limit": limit}), host[mask])
        same(is_kept(x, limit, weights), mask)


@pytest.mark.variety
def test_lists_fields_and_values_on_the_device(queue):
    host = np.zeros(50, [("tag", "u1"), ("mass", "f4")])
    host["tag"], host["mass"] = np.arange(50), np.arange(50) % 7 / 10
    tagged = select(host, lambda x: x["tag"] != -1)
    top = clcoop.reduce(host["mass"], "max")
    found = select(tagged, lambda x, top: x["mass"] == top, args={"top": top}, indices=True)
    same(found, np.arange(6, 50, 7))


@pytest.mark.host
@pytest.mark.parametrize(
    ("message", "keep", "args"),
    [
        ("np.where", lambda x: x > 0 and x < 5, None),
        ("bools or integers, not float64", lambda x: x / 2, None),
        ("keep sees one item", lambda x: x > x.mean(), None),
        ("one truth value", lambda x: (x > 0, x < 0), None),
        ("may not change", lambda x: np.negative(x, out=x), None),
        ("signed powers", lambda x: 2**x > 5, None),
        ("unexpected keyword argument 't'", lambda x: x > 0, {"t": 1}),
        (r"has shape \(9,\), and needs x's shape", lambda x, w: x > w, {"w": np.arange(9)}),
        ("must be an array, or a number", lambda x, t: x > t, {"t": "1"}),
    ],
)
def test_refusals(message, keep, args):
    with pytest.raises((TypeError, ValueError), match=message):
        select(np.arange(10), keep, args=args)
