"""Under mpiexec: rank 1 goes wrong in the way that the argument names."""

import sys

import numpy as np
from mpi4py import MPI

import clcoop

parts = clcoop.Partition((30, 8))
is_bad, way = parts.rank == 1, sys.argv[1]
mean = clcoop.stencil(lambda u, k: k * (u[-1, 0] + u[1, 0]))
u = np.ones(parts.local_shape, np.float32)


def refused(kind, text, call):
    """Every rank hears of it, and the job can go on."""
    try:
        call()
    except kind as error:
        message = str(error)
    assert text in message, message


def stop(done, total):
    if is_bad:
        raise RuntimeError("the disk is full")


if way == "between calls" and is_bad:
    raise OSError("the mesh file is missing")
if way == "exit" and is_bad:
    sys.exit("there is nothing to do")
if way == "arguments":
    mean(u[: 4 if is_bad else None], 0.5, partition=parts)
if way == "caught":
    refused(TypeError, "float32", lambda: mean(u.astype("c8") if is_bad else u, 1, partition=parts))
    refused(ValueError, "steps", lambda: mean(u, 1, steps=1 + is_bad, partition=parts))
    refused(ValueError, "numbers", lambda: mean(u, 0.5 + is_bad, partition=parts))
    refused(ValueError, "across a cut", lambda: mean(u, np.array(0.5 + is_bad), partition=parts))
    refused(ValueError, "fewer ranks", lambda: mean(u, 0.5, depth=8, partition=parts))
    probe = clcoop.Probe((parts.rank, 0))
    refused(ValueError, "probes", lambda: mean(u, 0.5, probes=probe, partition=parts))
    refused(
        ValueError, "outside", lambda: mean(u, 1, probes=clcoop.Probe((30, 0)), partition=parts)
    )
    refused(
        ValueError, "same calls", lambda: parts.gather(u) if is_bad else mean(u, 1, partition=parts)
    )
    refused(ValueError, "dtype", lambda: parts.gather(u.astype(float) if is_bad else u))
    refused(ValueError, "whole must have shape", lambda: parts.scatter(u))
    refused(ValueError, "shape", lambda: clcoop.Partition((30 + is_bad, 8)))
    refused(ValueError, "too few", lambda: clcoop.Partition((1, 8)))
    refused(ValueError, "add up to", lambda: clcoop.Partition(30, lengths=[1] * parts.comm.size))
result = mean(u, 0.5, steps=50, depth=1, partition=parts, progress=way == "within" and stop)
assert (result.get() == 1).all()
if parts.rank == 0:
    print("finished")
if is_bad:
    MPI.Finalize()  # which the others leave to mpi4py
