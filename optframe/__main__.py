"""`python -m optframe`."""

from optframe._cli import main

if __name__ == "__main__":
    raise SystemExit(main())
