"""`python -m sparserx.flow.cli` is the `sparserx` command."""

from sparserx.flow.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
