"""What sets and maps share: their calls on whole arrays, and growing."""

from typing import Any

import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.containers.hash.arguments import Items, given_items, one_item
from clcoop.containers.hash.inserts import plan_growth, plan_insert
from clcoop.containers.hash.job import Action
from clcoop.containers.hash.lookups import plan_contents, plan_each_key
from clcoop.dispatch.call import Planner, call
from clcoop.dispatch.operands import dense_array
from clcoop.dispatch.workspace import workspace_of
from clcoop.errors import DeviceError
from clcoop.expr.operators import Op
from clcoop.runtime import dtypes
from clcoop.runtime.launch import unread
from clcoop.runtime.launch.events import ENQUEUE_LOCK
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.hash.storage import Memories, TableStorage, finishing
from clcoop.structures.storage import Queue, Waits

_LABELS = "the state", "the slots", "the seed", "keys", "values"
_BYTE = dtypes.unsigned(1)


class HashTable(TableStorage):
    def __contains__(self, key: object) -> bool:
        """Wait, raise any failure, and return whether it has this one key."""
        return bool(self.contains(one_item("the key", key, self._dtype, may_repeat=False)).get())

    def contains(
        self,
        keys: Items,
        *,
        queue: Queue = None,
        allocator: Allocator | None = None,
        wait_for: Waits = None,
    ) -> Any:
        """Test whether each key is in the table, as `np.isin` does, without waiting.

        Args:
            keys: An array or a `List` with exactly the keys' dtype, or Python numbers, with a tuple
                for each vector or struct.
            queue: The queue to use. By default, the structure's own.
            allocator: Supplies the result's memory. By default, the table's allocator or else
                clcoop's memory pool does.
            wait_for: Further events to wait for.

        Returns:
            A bool for each key. The result is a `List` if `keys` is one, and otherwise a device
            array with the shape of `keys`. If the table has failed, reading it raises.

        Raises:
            TypeError: `keys` has another dtype than the table's.
            ValueError: A Python number does not fit the keys' dtype.

        Example:
            >>> seen = clcoop.HashSet(queue, np.int32, capacity=10)
            >>> seen.insert([7, -1])
            >>> seen.contains([7, 8]).get().tolist()
            [True, False]
        """
        return self._look_up(Action.CONTAINS, keys, None, queue, allocator, wait_for)

    def erase(self, keys: Items, *, queue: Queue = None, wait_for: Waits = None) -> None:
        """Remove keys from the table, without waiting.

        Missing keys are ignored. If `keys` has failed, the table fails too.

        Args:
            keys: An array or a `List` with exactly the keys' dtype, or Python numbers, with a tuple
                for each vector or struct.
            queue: The queue to use. By default, the structure's own.
            wait_for: Further events to wait for.

        Raises:
            TypeError: The table is a numbered set, or `keys` has another dtype.
            ValueError: A Python number does not fit the keys' dtype.

        Example:
            >>> seen = clcoop.HashSet(queue, np.int32, capacity=10)
            >>> seen.insert([3, 7])
            >>> seen.erase([3, 4])
            >>> seen.get().tolist()
            [7]
        """
        if self._own.layout.is_numbered:
            raise TypeError("a numbered HashSet cannot erase, since its numbers would have gaps")
        self._change("erase", plan_each_key, (Action.ERASE,), keys, None, queue, wait_for)

    def _insert(
        self,
        keys: Items,
        values: Any,
        op: str | Op | None,
        replaces: bool,
        queue: Queue,
        wait_for: Waits,
    ) -> None:
        self._change("insert", plan_insert, (op, replaces), keys, values, queue, wait_for)

    def _change(
        self,
        name: str,
        planner: Planner,
        options: tuple[Any, ...],
        keys: Items,
        values: Any,
        queue: Queue,
        wait_for: Waits,
    ) -> None:
        queue, keys = self._prepare(queue, wait_for), given_items("keys", keys, self._dtype)
        with ENQUEUE_LOCK:
            self._settle(queue)
            self._owed = finishing(may_erase=name == "erase")
            unread.note_launch(self, f"a call of {name}")
            self._call(planner, options, (keys, values), queue, None)
            self._settle(queue)

    def _look_up(
        self,
        action: Action,
        keys: Items,
        default: npt.NDArray[Any] | None,
        queue: Queue,
        allocator: Allocator | None,
        wait_for: Waits,
    ) -> Any:
        queue, keys = self._prepare(queue, wait_for), given_items("keys", keys, self._dtype)
        with ENQUEUE_LOCK:
            self._settle(queue)
            return self._call(plan_each_key, (action,), (keys, default), queue, allocator)

    def _contents(self, queue: Queue, wait_for: Waits) -> tuple[cla.Array, cla.Array]:
        queue = self._prepare(queue, wait_for)
        self._check(queue)  # so that other threads can enqueue during the long wait
        with ENQUEUE_LOCK:
            keys, values = self._call(plan_contents, (self._check(queue),), (), queue, None)
        return keys, values

    def _grow(self, queue: cl.CommandQueue, capacity: int) -> None:
        with ENQUEUE_LOCK:
            if capacity <= self.capacity:  # another thread was quicker
                return
            self._settle(queue)
            try:
                new = self._new_memories(queue, self._own.layout._replace(capacity=capacity))
                self._call(plan_growth, (new.layout,), self._memory(queue, new), queue, None)
                self._run(queue, new, finishing(may_erase=False), [self._events])
                self._own = new
            except cl.Error as error:  # a buffer may take its memory only at its first use
                message = f"no room on the device for a table of {capacity} keys: {error}"
                raise DeviceError(message) from error
            finally:
                self._keep_only(self._own.slots, self._own.state)

    def _memory(self, queue: cl.CommandQueue, own: Memories) -> tuple[cla.Array, object]:
        """The state is a view, through which a call follows the launches on the table."""
        state = dense_array(workspace_of(queue), (1,), _BYTE, own.state)
        state.events = self._events
        return state, own.slots

    def _call(
        self,
        planner: Planner,
        options: tuple[Any, ...],
        more: tuple[Any, ...],
        queue: cl.CommandQueue,
        allocator: Allocator | None,
    ) -> Any:
        """The caller holds ENQUEUE_LOCK."""
        args = *self._memory(queue, self._own), self._seed, *more
        options = self._own.layout, *options
        allocator = self._allocator if allocator is None else allocator
        return call(planner, options, _LABELS[: len(args)], args, queue, allocator, None)
