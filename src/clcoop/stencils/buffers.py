"""The two sets of buffers between which a call's passes go."""

from clcoop.dispatch.operands import dense_array
from clcoop.stencils import arrays
from clcoop.stencils.job import Fields, Job, Request
from clcoop.stencils.planning.tiling import Pass
from clcoop.stencils.stepper import new_array

_FEWEST_PASSES_FOR_A_COPY = 8  # to `out`, to be repaid by the fields that move


def new_fields(request: Request, job: Job, pitch_items: int = 1) -> Fields:
    """Their rows lie a multiple of `pitch_items` apart."""
    (*outer, width), dtype = job.fields[0].shape, job.fields[0].dtype
    shape = (*outer, -(-width // pitch_items) * pitch_items)
    wholes = [new_array(request, shape, dtype) for _ in job.fields]
    return [each[..., :width] for each in wholes] if pitch_items > 1 else wholes


class Buffers:
    def __init__(self, request: Request, job: Job, each: Pass, passes: int, may_move: bool) -> None:
        """For so many passes like `each`. Fields `may_move` after a single step."""
        self._request, self._job, problem = request, job, each.problem
        is_long = passes > (_FEWEST_PASSES_FOR_A_COPY if job.outs else 1)
        self._moves = problem.scheme.moves if may_move and is_long else {}
        self._overwritten = problem.scheme.overwritable if each.may_overwrite else frozenset()
        self.is_padded = problem.is_padded
        self.must_gather = self.is_padded or not self._are_dense(job.fields)
        if self.is_padded or self._moves:
            first, second = (new_fields(request, job, problem.pitch_items) for _ in range(2))
        else:
            first, second = self._ending_on_outs(passes + self.must_gather)
        self._next, self._other = first, second

    def _are_dense(self, fields: Fields) -> bool:
        return all(arrays.is_dense(each, self._job.fields[0].shape) for each in fields)

    def _ending_on_outs(self, writes: int) -> tuple[Fields, Fields]:
        """For the first of `writes` and for the second. Where it can, the last goes to `out`."""
        request, job, outs = self._request, self._job, self._job.outs
        if not outs or not self._are_dense(outs):
            return new_fields(request, job), new_fields(request, job) if writes > 1 else []
        if writes % 2 == 0 or arrays.any_overlap(outs, job.fields):
            return new_fields(request, job), outs
        return outs, new_fields(request, job) if writes > 1 else []

    def overwrites(self, old: Fields) -> bool:
        """Whether the pass after these fields spoils them."""
        return bool(self._moves and self._overwritten) and old is not self._job.fields

    def after(self, old: Fields) -> Fields:
        """For the next fields. One that takes the values of another takes its memory, if ours."""
        new, free = self._next, self._other
        if self._moves and old is not self._job.fields:
            new, free = list(self._next), list(old)
            for field, source in self._moves.items():
                new[field], free[source] = old[source], self._next[field]
                if field in self._overwritten:
                    new[source], free[field] = old[field], self._next[source]
        self._next, self._other = free, new
        return new

    def dense_beside(self, fields: Fields) -> Fields:
        """Dense arrays, in the memory of the padded ones that `fields` are not."""
        workspace, allocator, dense = self._request.workspace, self._request.allocator, []
        for spare in (*self._next, *self._other):
            if all(spare is not field for field in fields):
                dense.append(
                    dense_array(workspace, spare.shape, spare.dtype, spare.base_data, allocator)
                )
                dense[-1].events.extend(spare.events)
        return dense
