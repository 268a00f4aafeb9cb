"""Child processes: one that runs in the background, and the result of one that has finished."""

import json
import signal
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from . import PASSWORD, until


class Process(psutil.Popen):
    """A background process whose stdout and stderr both go to `log_file`."""

    log_file: Path

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def log_lines(self, *phrases: str) -> list[str]:
        """The lines of the log that contain all of `phrases`."""
        return [line for line in self.log().splitlines() if all(p in line for p in phrases)]

    def wait_for_log(self, *phrases: str, times: int = 1) -> str:
        """Waits until `times` lines each contain all of `phrases`, and returns the last of them."""

        def failure() -> str:
            return f"fewer than {times} line(s) with {phrases} in:\n{self.log()}"

        until(lambda: self.poll() is not None or self.log_lines(*phrases)[times - 1 :], failure)
        lines = self.log_lines(*phrases)
        assert len(lines) >= times, failure()
        return lines[times - 1]

    def wait_for_exit(self, code: int) -> str:
        """Checks the exit code and that no password was printed, and returns the log."""
        until(lambda: self.poll() is not None, lambda: f"still running:\n{self.log()}")
        log = self.log()
        assert self.returncode == code, f"exit code {self.returncode}:\n{log}"
        assert PASSWORD not in log, f"a password is in the log:\n{log}"
        return log

    def stop(self) -> str:
        """Sends SIGTERM, checks that the process exits cleanly, and returns the log."""
        self.terminate()
        return self.wait_for_exit(0)

    def end(self, signal_number: signal.Signals) -> int:
        """Sends the signal unless the process has already exited, and returns the exit code."""
        if self.poll() is None:
            self.send_signal(signal_number)
        return self.wait(30)

    def crash(self) -> None:
        self.end(signal.SIGKILL)

    def cpu_s(self) -> float:
        return sum(self.cpu_times()[:2])


@dataclass(frozen=True)
class Result:
    """What a finished command printed."""

    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    def assert_printed(self, *phrases: str) -> None:
        missing = [phrase for phrase in phrases if phrase not in self.output]
        assert not missing, f"{missing} not in:\n{self.output}"

    def json_lines(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.stdout.splitlines()]
