"""Writes a benchmark's results into its own section of the benchmarks page."""

import re
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
CACHE = user_cache_path("sparserx", ensure_exists=True) / "benchmarks"
"""Where benchmarks keep builds and checkpoints."""


def table(rows: list[dict[str, object]]) -> str:
    """A Markdown table whose headings are the rows' keys."""
    headings = list(dict.fromkeys(key for row in rows for key in row))
    cells = [[str(row.get(heading, "")) for heading in headings] for row in rows]
    lines = [headings, ["---"] * len(headings), *cells]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def publish(topic: str, markdown: str) -> None:
    """Print a section, and put it on the page in place of the topic's last one."""
    print(markdown)
    start, end = f"<!-- {topic} -->", f"<!-- /{topic} -->"
    section = f"{start}\n{markdown.strip()}\n{end}"
    with FileLock(CACHE.with_suffix(".lock")):
        page = PAGE.read_text(encoding="utf-8")
        page, found = re.subn(f"{start}.*{end}", lambda _: section, page, flags=re.DOTALL)
        PAGE.write_text(page if found else f"{page}\n{section}\n", encoding="utf-8")
