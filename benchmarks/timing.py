"""Times one `sparserx` command in a process of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

# The kernel's own figure for a child counts the memory of the parent that started it.
_CHILD = """
import re, sys
from sparserx.flow.cli import main
status = main()
print(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
sys.exit(status)
"""


class Usage(NamedTuple):
    seconds: float
    processor_seconds: float
    peak_mb: int


def time_command(*arguments: object, folder: Path | str) -> Usage:
    """The processor time includes the tools that the command starts."""
    command = [sys.executable, "-c", _CHILD, *map(str, arguments)]
    start, before = time.perf_counter(), os.times()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    seconds, after = time.perf_counter() - start, os.times()
    if done.returncode:
        raise RuntimeError(done.stderr)
    used = sum(after[2:4]) - sum(before[2:4])
    return Usage(seconds, used, int(done.stdout.split()[-1]) // 1024)
