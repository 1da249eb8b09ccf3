"""The measured ultrasound's receiver on an ECP5-85. It takes about ten minutes."""

import sparserx
from benchmarks.page import publish
from benchmarks.routing import EXAMPLES, receiver
from sparserx.flow.spec import load_spec


def main():
    spec = load_spec(EXAMPLES / "ultrasound.toml")
    publish(
        "receiver_ultrasound",
        f"""
## The measured ultrasound's receiver on an ECP5-85

`python -m benchmarks.receiver_ultrasound`, on `examples/ultrasound.toml`.
The front end is folded to keep just ahead of the core, and stores a frame at a sample a clock.
{receiver(sparserx.design(spec), "ecp5-85k-6", 50, spec.hardware)}
""",
    )


if __name__ == "__main__":
    main()
