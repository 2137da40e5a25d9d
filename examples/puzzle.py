"""Visit all boards of the 8-puzzle breadth first, with a worklist and a set, in one launch."""

import argparse
import math
from pathlib import Path

import numpy as np
import pyopencl.array as cla

import clcoop

SOLVED = 0x087654321
BOARDS = math.factorial(9) // 2  # the other half cannot be reached


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    queue = clcoop.default_queue()
    program = clcoop.build(queue, Path(__file__).with_suffix(".cl").read_text(encoding="utf-8"))
    frontier = clcoop.Worklist(queue, np.uint64, BOARDS)
    seen = clcoop.HashSet(queue, np.uint64, BOARDS)
    frontier.extend([SOLVED])
    seen.insert([SOLVED])
    counts = cla.to_device(queue, np.zeros(BOARDS, np.int32))  # for each number of moves
    program.search(queue, None, None, frontier, seen, counts)
    moves = frontier.rounds - 1
    print(f"{len(seen)} boards, of which {counts.get()[moves]} need the most moves: {moves}")


if __name__ == "__main__":
    main()
