"""A coded front end of 64 channels, against the model and after routing.

It takes about 20 minutes of CPU. Needs `SPARSERX_DATA` to name a folder of the public captures.
"""

from benchmarks.coded_routed import Case, measure
from benchmarks.page import publish, table
from benchmarks.routing import tools

CASE = Case(
    "aluminium", ("compression.bits=600",), {"channels": 64, "pulse_rate": 2000}, "ecp5-45k-6"
)


def main():
    equality, routing, result = measure(CASE)
    publish(
        "coded_array",
        f"""
## 64 coded channels

`python -m benchmarks.coded_array`. The method is [that for one](#coded-front-ends-after-routing):
one seed, with {tools(result)}.

{table([equality])}

{table([routing])}
""",
    )


if __name__ == "__main__":
    main()
