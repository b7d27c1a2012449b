"""`python -m statnotes_tools` is the `statnotes` command."""

from .cli import main

if __name__ == "__main__":
    raise SystemExit(main())
