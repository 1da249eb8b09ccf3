"""The UBSSANN paper's claims, beside our measurements."""

from benchmarks.page import CACHE, publish, table
from sparserx.flow.reproduce import ubssann

SEED = 100


def main():
    result = ubssann.run(quick=True, seed=SEED)
    result.save(CACHE / "ubssann")
    rows = [
        {"Claim": row["claim"], "Measured": row["measured"], "Held": "yes" if row["held"] else "no"}
        for row in result.tables["claims"]
    ]
    publish(
        "ubssann",
        f"""## The UBSSANN paper's claims

`python -m benchmarks.ubssann`, which is `sparserx reproduce ubssann --quick --seed {SEED}`.
{result.budget}
Each claim is given the reading of UBSSANN that suits it best. [The method's page](ubssann.md) lists
what is reconstructed.

{table(rows)}
""",
    )


if __name__ == "__main__":
    main()
