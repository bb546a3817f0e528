"""A child process that answers each line with a line."""

import os
import select
import signal
import subprocess
from collections.abc import Sequence


class Server:
    """It starts when first asked, and again after it has been stopped for taking too long."""

    def __init__(self, command: Sequence[str]) -> None:
        self._command = command
        self._process: subprocess.Popen[str] | None = None

    def ask(self, line: str, timeout: float) -> str:
        """Return the answer, or raise `subprocess.TimeoutExpired`."""
        process = self._process = self._process or subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
        )
        print(line, file=process.stdin, flush=True)
        if not select.select([process.stdout], [], [], timeout)[0]:
            self.close()
            raise subprocess.TimeoutExpired(self._command[0], timeout)
        if not (answer := process.stdout.readline()):
            self.close()
            return f"{self._command[0]} ended without an answer"
        return answer.strip()

    def close(self) -> None:
        """End the process and its children."""
        if self._process is not None:
            with self._process:
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process = None
