"""Calls a function in a process of its own. A hung kernel or a crashed compiler ends only that."""

import multiprocessing
import os
import signal
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, NamedTuple

_OUTPUT_LINES, _LINE_LENGTH = 12, 200
_EXIT_SECONDS = 10  # a process that is stuck in a driver may outlast even a kill


class WrongResult(Exception):
    """What a trial raises if the device gave something else than NumPy."""


class Outcome(NamedTuple):
    conclusion: str  # ok, wrong, failed, crashed or timed out
    seconds: float
    value: Any = None
    detail: str = ""

    @property
    def is_ok(self) -> bool:
        return self.conclusion == "ok"


def isolated(
    function: Callable[..., object],
    *args: object,
    timeout: float,
    environment: Mapping[str, str] | None = None,
) -> Outcome:
    spawning = multiprocessing.get_context("spawn")  # drivers do not survive a fork
    ours, theirs = spawning.Pipe(duplex=False)
    start = time.perf_counter()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, ours:
        log = Path(folder) / "output"
        log.touch()
        job = (function, args, dict(environment or {}), log, theirs)
        process = spawning.Process(target=_serve, args=job, daemon=True)
        with theirs:
            process.start()
        try:
            conclusion, value, detail = _await(ours, process, timeout)
        finally:
            process.kill()
            process.join(_EXIT_SECONDS)
        if conclusion != "ok":
            output = log.read_text(errors="replace").splitlines()[-_OUTPUT_LINES:]
            detail = "\n".join([detail, *(line[:_LINE_LENGTH] for line in output)])
    return Outcome(conclusion, time.perf_counter() - start, value, detail)


def _await(answers: Connection, process: Any, timeout: float) -> tuple[str, Any, str]:
    if not answers.poll(timeout):
        return "timed out", None, f"no answer after {timeout:g} s"
    try:
        answer: tuple[str, Any, str] = answers.recv()
    except EOFError:
        process.join(_EXIT_SECONDS)
        code = process.exitcode or 0
        cause = signal.strsignal(-code) if code < 0 else f"status {code}"
        return "crashed", None, f"the process ended: {cause}"
    return answer


def _serve(
    function: Callable[..., object],
    args: tuple[object, ...],
    environment: dict[str, str],
    log: Path,
    answers: Connection,
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears it too, and ends this
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.environ.update(environment)
    with log.open("wb") as output:
        for stream in (1, 2):  # compilers write to these
            os.dup2(output.fileno(), stream)
    try:
        answers.send(("ok", function(*args), ""))
    except WrongResult as error:
        answers.send(("wrong", None, str(error)))
    except Exception as error:
        answers.send(("failed", None, "".join(traceback.format_exception_only(error)).strip()))


def _end_with_parent() -> None:
    """Or a hung kernel would spin on after the command had been killed."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    wait([parent.sentinel])
    os._exit(1)
