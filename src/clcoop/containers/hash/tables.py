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
    """A hash set on the device: distinct keys that kernels can insert, find and erase concurrently.

    A kernel takes it as the parameter `COOP_SET(K, name)`, from `<clcoop/hash.h>`. Its methods work
    on whole arrays of keys. `key in table` waits, raises any failure, and tests one key.

    If it gets more keys than `capacity`, or a kernel misuses it, every read raises until `clear()`.

    Args:
        queue: The queue that its methods use by default.
        dtype: The keys' dtype: an integer, a float, a vector or a struct, of up to 64 bytes. Any
            bits are a valid key. Padding is ignored. In each field the two zeros are one key and so
            are all NaNs, and they come back as 0.0 and one NaN.
        capacity: How many distinct keys fit. It is at most 2^31, and the table must fit the
            device's largest buffer.
        numbered: If true, the keys get consecutive numbers from 0 as they are added. Such a set
            cannot erase.
        allocator: Supplies its memory, and by default that of its methods' results.

    Raises:
        TypeError: `dtype` cannot be a key, or `capacity` is not an integer.
        ValueError: A key has more than 64 bytes, or `capacity` is negative or beyond the limit.
        DeviceError: The device has no room for it.

    Example:
        >>> seen = clcoop.HashSet(queue, np.int32, capacity=100)
        >>> seen.insert([7, -1, 7])
        >>> len(seen), 7 in seen, 8 in seen
        (2, True, False)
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
        """Add the keys that are not in the set yet, without waiting.

        Args:
            keys: An array or a `List` with exactly the keys' dtype, or Python numbers, with a tuple
                for each vector or struct.
            queue: The queue to use. By default, the structure's own.
            wait_for: Further events to wait for.

        Raises:
            TypeError: `keys` has another dtype than the table's.
            ValueError: A Python number does not fit the keys' dtype.
            CapacityError: The keys do not fit. This is deferred: reading the set raises it, as it
                does any failure of `keys`.

        Example:
            >>> seen = clcoop.HashSet(queue, np.int32, capacity=10)
            >>> seen.insert(np.int32([4, 1, 4]))
            >>> sorted(seen.get().tolist())
            [1, 4]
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
        """Look up the number of each key in a numbered set, without waiting.

        A key's number is its index in `get()` and `array()`, and stays the same until `clear()`.

        Args:
            keys: An array or a `List` with exactly the keys' dtype, or Python numbers, with a tuple
                for each vector or struct.
            queue: The queue to use. By default, the structure's own.
            allocator: Supplies the result's memory. By default, the table's allocator or else
                clcoop's memory pool does.
            wait_for: Further events to wait for.

        Returns:
            The int64 number of each key, or -1 for a missing key. The result is a `List` if `keys`
            is one, and otherwise a device array with the shape of `keys`. If the table has failed,
            reading it raises.

        Raises:
            TypeError: The set was not made with `numbered=True`, or `keys` has another dtype.
            ValueError: A Python number does not fit the keys' dtype.

        Example:
            >>> ids = clcoop.HashSet(queue, np.int32, capacity=10, numbered=True)
            >>> ids.insert([40])
            >>> ids.insert([-5, 40])
            >>> ids.numbers([-5, 40, 3]).get().tolist()
            [1, 0, -1]
        """
        if not self._own.layout.is_numbered:
            raise TypeError("this HashSet has no numbers: make it with numbered=True")
        return self._look_up(Action.NUMBER, keys, None, queue, allocator, wait_for)

    def array(self, *, queue: Queue = None, wait_for: Waits = None) -> cla.Array:
        """Wait for the set, and copy its keys to a new device array.

        Args:
            queue: The queue to use. By default, the structure's own.
            wait_for: Further events to wait for.

        Returns:
            The keys of a numbered set in the order of their numbers. Those of another set have an
            arbitrary order, which lasts until the set changes.

        Raises:
            Error: Any failure on the device, as `check` raises it.

        Example:
            >>> seen = clcoop.HashSet(queue, np.int32, capacity=10)
            >>> seen.insert([4, 1, 4])
            >>> clcoop.sort(seen.array()).get().tolist()
            [1, 4]
        """
        return self._contents(queue, wait_for)[0]

    def get(self, *, queue: Queue = None, wait_for: Waits = None) -> npt.NDArray[Any]:
        """Wait for the set, and copy its keys to the host.

        Args:
            queue: The queue to use. By default, the structure's own.
            wait_for: Further events to wait for.

        Returns:
            A NumPy array of the keys, in the order of `array`.

        Raises:
            Error: Any failure on the device, as `check` raises it.

        Example:
            >>> seen = clcoop.HashSet(queue, np.int32, capacity=10)
            >>> seen.insert([4, 1, 4])
            >>> sorted(seen.get().tolist())
            [1, 4]
        """
        return self.array(queue=queue, wait_for=wait_for).get()


class HashMap(HashTable):
    """A hash map on the device: a dictionary that kernels can read and update concurrently.

    A kernel takes it as the parameter `COOP_MAP(K, V, name)`, from `<clcoop/hash.h>`. Its methods
    work on whole arrays of keys. `key in table` waits, raises any failure, and tests one key. Its
    `dtype` is that of the keys.

    If it gets more keys than `capacity`, or a kernel misuses it, every read raises until `clear()`.

    Args:
        queue: The queue that its methods use by default.
        key_dtype: The keys' dtype, as for `HashSet`.
        value_dtype: The values' dtype: any that a `List` can hold.
        capacity: How many distinct keys fit. It is at most 2^31, and the table must fit the
            device's largest buffer.
        initial: The value of a key that a kernel adds with `coop_map_at` or `coop_map_claim`. It is
            a number, or a tuple of the fields of a vector or a struct.
        allocator: Supplies its memory, and by default that of its methods' results.

    Raises:
        TypeError: A dtype cannot be stored, `initial` is not such a value, or `capacity` is not an
            integer.
        ValueError: A key has more than 64 bytes, or `capacity` is negative or beyond the limit.
        DeviceError: The device has no room for it.

    Example:
        >>> counts = clcoop.HashMap(queue, np.int64, np.int32, capacity=100)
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
        """The keys' dtype."""
        return self._dtype

    @property
    def value_dtype(self) -> np.dtype[Any]:
        """The values' dtype."""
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
        """Add keys with their values, or aggregate values by key, without waiting.

        By default a key keeps its first value: the one that it already has, or else its first in
        `values`. The map's `initial` plays no part.

        Args:
            keys: An array or a `List` with exactly the keys' dtype, or Python numbers, with a tuple
                for each vector or struct.
            values: A value for each key, given in the same ways, or one value for all.
            op: `"add"`, `"mul"`, `"min"`, `"max"` or an `Op`. The values of each key are then
                combined in their order, beginning with any that it already has. The totals have the
                values' dtype, so integers wrap around. Within one call, sums of floats are as
                accurate as those of `scatter_reduce`, and their last bits may differ between runs.
            replace: If true, a key keeps its last value, as with `dict.update`.
            queue: The queue to use. By default, the structure's own.
            wait_for: Further events to wait for.

        Raises:
            TypeError: `keys` or `values` has another dtype than the map's.
            ValueError: Their shapes do not match, a Python number does not fit its dtype, or both
                `op` and `replace` are given.
            CapacityError: The keys do not fit. This is deferred: reading the map raises it, as it
                does any failure of `keys` or `values`.

        Example:
            >>> sales = clcoop.HashMap(queue, np.int32, np.float32, capacity=10)
            >>> sales.insert([7, 3, 7], [1.5, 2.0, 4.0], op="add")
            >>> sales.insert([3], [9.0], replace=True)
            >>> sales.find([7, 3], 0).get().tolist()
            [5.5, 9.0]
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
        """Look up the value of each key, without waiting.

        Args:
            keys: An array or a `List` with exactly the keys' dtype, or Python numbers, with a tuple
                for each vector or struct.
            default: The value to give for a missing key.
            queue: The queue to use. By default, the structure's own.
            allocator: Supplies the result's memory. By default, the table's allocator or else
                clcoop's memory pool does.
            wait_for: Further events to wait for.

        Returns:
            The value of each key, or `default`. The result is a `List` if `keys` is one, and
            otherwise a device array with the shape of `keys`. If the table has failed, reading it
            raises.

        Raises:
            TypeError: `keys` has another dtype than the map's, or `default` is not a value.
            ValueError: A Python number does not fit its dtype, or `default` is more than one value.

        Example:
            >>> rows = clcoop.HashMap(queue, np.int32, np.int32, capacity=10)
            >>> rows.insert([70, 30], [0, 1])
            >>> rows.find([30, 50], -1).get().tolist()
            [1, -1]
        """
        fallback = one_item("default", default, self._value_dtype)
        return self._look_up(Action.FIND, keys, fallback, queue, allocator, wait_for)

    def arrays(self, *, queue: Queue = None, wait_for: Waits = None) -> tuple[cla.Array, cla.Array]:
        """Wait for the map, and copy its keys and values to two new device arrays.

        Args:
            queue: The queue to use. By default, the structure's own.
            wait_for: Further events to wait for.

        Returns:
            The keys and their values, in an arbitrary order that lasts until the map changes.

        Raises:
            Error: Any failure on the device, as `check` raises it.

        Example:
            >>> counts = clcoop.HashMap(queue, np.int32, np.int32, capacity=10)
            >>> counts.insert([7, 3, 7], 1, op="add")
            >>> keys, totals = clcoop.sort_by_key(*counts.arrays())
            >>> keys.get().tolist(), totals.get().tolist()
            ([3, 7], [1, 2])
        """
        return self._contents(queue, wait_for)

    def get(
        self, *, queue: Queue = None, wait_for: Waits = None
    ) -> tuple[npt.NDArray[Any], npt.NDArray[Any]]:
        """Wait for the map, and copy its keys and values to the host.

        Args:
            queue: The queue to use. By default, the structure's own.
            wait_for: Further events to wait for.

        Returns:
            Two NumPy arrays, of the keys and of their values, in the order of `arrays`.

        Raises:
            Error: Any failure on the device, as `check` raises it.

        Example:
            >>> counts = clcoop.HashMap(queue, np.int32, np.int32, capacity=10)
            >>> counts.insert([7, 3, 7], 1, op="add")
            >>> keys, totals = counts.get()
            >>> sorted(zip(keys.tolist(), totals.tolist()))
            [(3, 1), (7, 2)]
        """
        keys, values = self.arrays(queue=queue, wait_for=wait_for)
        return keys.get(), values.get()
