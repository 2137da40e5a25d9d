"""A kernel with a race that gives the right answer, which only Oclgrind's report can reveal."""

import numpy as np

import clcoop

SOURCE = """
#include <clcoop/list.h>
kernel void racy(COOP_LIST(int, out)) {
    COOP_LOCAL int shared;
    if (coop_is_leader())
        shared = 1;
    coop_push(out, shared); // no barrier since the write
}"""

queue = clcoop.default_queue()
out = clcoop.List(queue, np.int32, 8)
clcoop.build(queue, SOURCE).racy(queue, 8, 8, out)
out.check()
