"""Compares programs in another process, so that a crash or a hang ends only that."""

import contextlib
import multiprocessing
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from generated.comparison import Verdict, compare


def _serve(connection: Connection) -> None:
    with contextlib.suppress(EOFError):
        while True:
            connection.send(compare(connection.recv()))


class Worker:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._running: tuple[BaseProcess, Connection] | None = None

    def _start(self) -> tuple[BaseProcess, Connection]:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs,), daemon=True)
        process.start()
        theirs.close()
        return process, ours

    def compare(self, source: str) -> Verdict:
        process, connection = self._running = self._running or self._start()
        try:
            connection.send(source)
            if connection.poll(self._timeout):
                verdict: Verdict = connection.recv()
                return verdict
            verdict = Verdict("hang", f"no answer in {self._timeout:g} s")
        except (EOFError, ConnectionError):
            process.join()
            verdict = Verdict("crash", f"exit code {process.exitcode}")
        process.kill()
        process.join()
        self._running = None
        return verdict
