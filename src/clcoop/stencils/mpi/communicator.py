"""The ranks of one communicator: they check things together, and none is left waiting for one that
has failed."""

import atexit
import contextlib
import functools
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from types import TracebackType
from typing import Any, NoReturn, TypeVar

import numpy as np

from clcoop.errors import BuildError, CapacityError, DeviceError, Error, SyncTimeout

Result = TypeVar("Result")

# Others are passed on as Error.
_SHARED_KINDS = (
    *(TypeError, ValueError, IndexError),
    *(BuildError, CapacityError, DeviceError, SyncTimeout),
)
_EAGER_SECONDS, _LONGEST_NAP = 2e-4, 1e-3
_NAP_SHARE = 0.05  # of the wait so far
_BUSY_NAP_SHARE, _LONGEST_BUSY_NAP = 1, 4e-3
_FORWARDING_SECONDS = 0.2  # for the launcher to pass a message on, before it kills the ranks
_communicators: list["Communicator"] = []


def mpi() -> Any:
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # the latter if it finds no library
        raise ImportError(
            "a Partition needs mpi4py, which is clcoop's mpi extra, and an MPI library such as"
            f" Open MPI or MPICH: {error}"
        ) from error
    return MPI


def communicator_of(comm: Any) -> "Communicator":
    """The same for all partitions of a communicator."""
    if (communicator := comm.Get_attr(_key())) is None:
        comm.Set_attr(_key(), communicator := Communicator(comm))
    assert isinstance(communicator, Communicator)
    return communicator


@functools.cache
def _key() -> Any:
    return mpi().Comm.Create_keyval()


class Communicator:
    def __init__(self, comm: Any) -> None:
        from mpi4py.util import pkl5

        self.rank, self.size = comm.Get_rank(), comm.Get_size()
        if self.size > 1:
            _end_job_on_errors()
        self.comm: Any = pkl5.Intracomm(comm.Dup())  # its own, so that no user's message can match
        node = self.comm.Split_type(mpi().COMM_TYPE_SHARED)
        self.rank_on_node: int = node.Get_rank()
        node.Free()
        self._answers = np.full(2, -1, np.int32)  # a rank that is leaving, and one that is staying
        _communicators.append(self)

    def together(
        self, action: str, work: Callable[[], tuple[Result, Any]]
    ) -> tuple[Result, list[Any]]:
        """Every rank does its `work`, which gives a result to keep and a note for all the others.
        If it raises on any rank, this does on each."""
        try:
            (result, note), failure = work(), None
        except Exception as error:
            note, failure = None, error
        kind = next((each for each in _SHARED_KINDS if isinstance(failure, each)), Error)
        complaint = None if failure is None else (kind, str(failure) or repr(failure))
        wait_for_all([self.answer_roll_call(is_leaving=False)])
        self.end_job_if_deserted()
        answers = self.comm.allgather((action, complaint, note))
        if failure is not None:
            raise failure
        for rank, (other_action, complaint, _) in enumerate(answers):
            if complaint is not None:
                raise complaint[0](f"on rank {rank}: {complaint[1]}")
            if other_action != action:
                raise ValueError(
                    f"rank {self.rank} is in {action}, and rank {rank} in {other_action}: all"
                    " ranks must make the same calls, in the same order"
                )
        return result, [note for _, _, note in answers]

    @contextlib.contextmanager
    def or_abort(self) -> Iterator[None]:
        """For work that other ranks wait on, where they could not be told of an exception."""
        try:
            yield
        except BaseException as error:
            if self.size == 1:
                raise
            _abort(type(error), error, error.__traceback__)

    def answer_roll_call(self, is_leaving: bool) -> Any:
        self._answers[:] = (self.rank, -1) if is_leaving else (-1, self.rank)
        return self.comm.Iallreduce(mpi().IN_PLACE, self._answers, mpi().MAX)

    def end_job_if_deserted(self) -> None:
        """After a roll call. The rank that leaves does so too, since Open MPI's launcher can hang
        if one rank aborts while another is in MPI_Finalize."""
        leaving, staying = self._answers
        if leaving >= 0 and staying >= 0:
            error = Error(f"rank {leaving} has ended its program, and rank {staying} waits for it")
            _abort(Error, error, None)


def wait_for_all(requests: list[Any], is_busy: Callable[[], bool] = lambda: False) -> None:
    """MPI's own wait would spin, on a core that a CPU device may need. But messages move only while
    MPI is called, so this sleeps only when none has arrived for a while. While the device `is_busy`
    there is no hurry, and each look takes time from it."""
    latest = time.perf_counter()
    while (completed := mpi().Request.Testsome(requests)) is not None:
        waited = time.perf_counter() - latest
        if completed:
            latest += waited
        elif is_busy():
            time.sleep(min(max(waited * _BUSY_NAP_SHARE, _EAGER_SECONDS), _LONGEST_BUSY_NAP))
        elif waited > _EAGER_SECONDS:
            time.sleep(min(waited * _NAP_SHARE, _LONGEST_NAP))


@functools.cache
def _end_job_on_errors() -> None:
    """Left alone, a rank that fails waits in MPI_Finalize, and the others wait for it."""
    earlier_hook = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if mpi().Is_finalized():
            earlier_hook(kind, error, trace)
        else:
            _abort(kind, error, trace)

    sys.excepthook = hook
    atexit.register(_leave)
    # MPI deletes these attributes first if the program itself calls Finalize.
    mpi().COMM_SELF.Set_attr(mpi().Comm.Create_keyval(delete_fn=lambda *_: _leave()), True)


def _leave() -> None:
    """Answer the next roll call of each communicator, which may be the others' own leaving."""
    if not mpi().Is_finalized():
        wait_for_all([each.answer_roll_call(is_leaving=True) for each in _communicators])
        while _communicators:
            _communicators.pop().end_job_if_deserted()


def _abort(
    kind: type[BaseException], error: BaseException, trace: TracebackType | None
) -> NoReturn:
    world = mpi().COMM_WORLD
    report = "".join(traceback.format_exception(kind, error, trace))
    try:
        sys.stdout.flush()
        sys.stderr.write(f"clcoop: rank {world.Get_rank()} failed, and ends the job.\n{report}")
        sys.stderr.flush()
        time.sleep(_FORWARDING_SECONDS)
    finally:
        world.Abort(1)
    raise AssertionError("MPI_Abort returned")
