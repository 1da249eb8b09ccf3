"""Measures every figure on the benchmarks page, or those of the topics named."""

import subprocess
import sys

from benchmarks.page import TOPICS

# A process for each, so that no benchmark's threads, caches or memory affect the next.
failed = [
    topic
    for topic in sys.argv[1:] or TOPICS
    if subprocess.run([sys.executable, "-m", f"benchmarks.{topic}"], check=False).returncode
]
sys.exit(f"these benchmarks failed: {', '.join(failed)}" if failed else 0)
