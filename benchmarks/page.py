"""Writes a benchmark's results into its own section of the benchmarks page."""

import re
from pathlib import Path

from filelock import FileLock

from sparserx.sim.cache import cache_root

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
CACHE = cache_root() / "benchmarks"
"""Where benchmarks keep builds and checkpoints."""
TOPICS = (
    *("coded", "coded_others", "coded_default", "coded_speed"),
    *("outputs", "noise", "pulse", "core", "captures", "echoes"),
    *("equality", "front_end", "core_routed", "receiver_up5k", "receiver_ultrasound", "words"),
    *("core_rate", "banded", "long_cores", "coded_routed", "coded_array", "link"),
    *("host_speed", "design_speed", "captures_speed", "commands_speed"),
    *("ls_mbd", "ls_mbd_speed", "ubssann", "separation_core", "separation", "separation_speed"),
)
"""The modules that measure something, in the order of the page."""
_SECTION = re.compile(r"<!-- (\w+) -->\n(.*?)\n<!-- /\1 -->", re.DOTALL)


def table(rows: list[dict[str, object]]) -> str:
    """A Markdown table whose headings are the rows' keys."""
    headings = list(dict.fromkeys(key for row in rows for key in row))
    cells = [[str(row.get(heading, "")) for heading in headings] for row in rows]
    lines = [headings, ["---"] * len(headings), *cells]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def publish(topic: str, markdown: str) -> None:
    """Print a section, and put it on the page in place of the topic's last one."""
    print(markdown)
    with FileLock(CACHE.with_suffix(".lock")):
        page = PAGE.read_text(encoding="utf-8")
        sections = dict(_SECTION.findall(page)) | {topic: markdown.strip()}
        order = [name for name in dict.fromkeys([*TOPICS, *sections]) if name in sections]
        marked = (f"<!-- {name} -->\n{sections[name]}\n<!-- /{name} -->\n" for name in order)
        introduction = page.partition("<!--")[0].strip()
        PAGE.write_text("\n".join([f"{introduction}\n", *marked]), encoding="utf-8")
