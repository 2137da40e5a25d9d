"""``HashSet`` and ``HashMap``."""

from typing import Any, SupportsIndex

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.containers.hash.arguments import Items, given_items, one_item
from clcoop.containers.hash.job import Action
from clcoop.containers.hash.table import HashTable
from clcoop.expr.operators import Op, check_op
from clcoop.runtime import dtypes
from clcoop.runtime.launch import kinds
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.hash.layout import TableLayout
from clcoop.structures.items import item_dtype
from clcoop.structures.storage import Queue, Waits


class HashSet(HashTable):
    """Distinct keys on the device, which kernels use through a ``COOP_SET(K, name)`` parameter.

    A key is a number, a vector or a struct of up to 64 bytes. Padding is ignored, the two zeros are
    one key, and so are all NaNs. If it is `numbered`, the keys get the numbers from 0 as they are
    added. Any `capacity` keys fit. If more come, or a kernel misuses the set, every read raises
    until `clear`. Bad arguments raise TypeError or ValueError.

    >>> seen = clcoop.HashSet(clcoop.default_queue(), np.int32, 100)
    >>> seen.insert([7, -1, 7])
    >>> len(seen), seen.contains([7, 8]).get().tolist()
    (2, [True, False])
    """

    _kind = kinds.SET

    def __init__(
        self,
        queue: cl.CommandQueue,
        dtype: npt.DTypeLike,
        capacity: SupportsIndex,
        *,
        numbered: bool = False,
        allocator: Allocator | None = None,
    ) -> None:
        layout = TableLayout(item_dtype("HashSet", dtype), None, 0, bool(numbered))
        super().__init__(queue, layout, capacity, None, allocator)

    def insert(self, keys: Items, *, queue: Queue = None, wait_for: Waits = None) -> None:
        """Add those of `keys` that are not there, without waiting.

        `keys` is as for `contains`. If they do not fit, or have failed, the set fails: reading it
        raises CapacityError or their error. Example: ``seen.insert(ids)``.
        """
        self._insert(keys, None, None, False, queue, wait_for)

    def numbers(
        self,
        keys: Items,
        *,
        queue: Queue = None,
        allocator: Allocator | None = None,
        wait_for: Waits = None,
    ) -> Any:
        """Each key's number as an int64, or -1 if it is not there. Otherwise as `contains`.

        Raises TypeError unless the set is numbered. Example: ``faces = vertices.numbers(corners)``.
        """
        if not self._own.layout.is_numbered:
            raise TypeError("this HashSet has no numbers: make it with numbered=True")
        return self._look_up(Action.NUMBER, keys, None, queue, allocator, wait_for)

    def array(self, *, queue: Queue = None, wait_for: Waits = None) -> cla.Array:
        """Check it, and copy its keys to a new device array.

        They are in the order of their numbers, or else in one that lasts until the set changes.
        Example: ``clcoop.sort(seen.array())``.
        """
        return self._contents(queue, wait_for)[0]

    def get(self, *, queue: Queue = None, wait_for: Waits = None) -> npt.NDArray[Any]:
        """The same as `array`, in NumPy."""
        return self.array(queue=queue, wait_for=wait_for).get()


class HashMap(HashTable):
    """Keys with a value each, which kernels use through a ``COOP_MAP(K, V, name)`` parameter.

    Keys, `capacity` and failures are as for `HashSet`. Values have any dtype that a List can hold.
    A key that a kernel adds without a value gets `initial`.

    >>> counts = clcoop.HashMap(clcoop.default_queue(), np.int64, np.int32, 100)
    >>> counts.insert([7, -1, 7], 1, op="add")
    >>> counts.find([7, 8, -1], 0).get().tolist()
    [2, 0, 1]
    """

    _kind = kinds.MAP
    _value_dtype: dtypes.DType

    def __init__(
        self,
        queue: cl.CommandQueue,
        key_dtype: npt.DTypeLike,
        value_dtype: npt.DTypeLike,
        capacity: SupportsIndex,
        *,
        initial: Any = 0,
        allocator: Allocator | None = None,
    ) -> None:
        keys, values = (item_dtype("HashMap", each) for each in (key_dtype, value_dtype))
        first = one_item("initial", initial, values)
        super().__init__(queue, TableLayout(keys, values, 0), capacity, first, allocator)

    def __repr__(self) -> str:
        keys, values = map(dtypes.describe, (self._dtype, self._value_dtype))
        return f"<clcoop.HashMap from {keys} to {values}, capacity {self.capacity}>"

    @property
    def key_dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def value_dtype(self) -> np.dtype[Any]:
        return self._value_dtype

    def insert(
        self,
        keys: Items,
        values: Items,
        op: str | Op | None = None,
        *,
        replace: bool = False,
        queue: Queue = None,
        wait_for: Waits = None,
    ) -> None:
        """Add `keys` with their `values`, without waiting. One value may stand for all.

        A key keeps its first value: the one that it has, or else the first here. With `replace` it
        keeps its last, as in a dict. With an `op`, which is "add", "mul", "min", "max" or an `Op`,
        its values are combined in their order, beginning with any that it has.

        Both arrays are as for `contains`. If the keys do not fit, or an array has failed, the map
        fails: reading it raises CapacityError or that error. Example:
        ``sales.insert(shops, amounts, op="add")``.
        """
        if op is not None:
            check_op(op)
            if replace:
                raise ValueError("give either an op, which combines the values, or replace=True")
        given = given_items("values", values, self._value_dtype, may_repeat=True)
        self._insert(keys, given, op, bool(replace), queue, wait_for)

    def find(
        self,
        keys: Items,
        default: Any,
        *,
        queue: Queue = None,
        allocator: Allocator | None = None,
        wait_for: Waits = None,
    ) -> Any:
        """Each key's value, or `default` if it is not there. Otherwise as `contains`.

        Example: ``rows = index.find(ids, -1)``.
        """
        fallback = one_item("default", default, self._value_dtype)
        return self._look_up(Action.FIND, keys, fallback, queue, allocator, wait_for)

    def arrays(self, *, queue: Queue = None, wait_for: Waits = None) -> tuple[cla.Array, cla.Array]:
        """Check it, and copy its keys and their values to two new device arrays.

        Their order lasts until the map changes. Example: ``shops, totals = sales.arrays()``.
        """
        return self._contents(queue, wait_for)

    def get(
        self, *, queue: Queue = None, wait_for: Waits = None
    ) -> tuple[npt.NDArray[Any], npt.NDArray[Any]]:
        """The same as `arrays`, in NumPy."""
        keys, values = self.arrays(queue=queue, wait_for=wait_for)
        return keys.get(), values.get()
