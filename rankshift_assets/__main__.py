"""`python -m rankshift_assets` is the `rankshift` command."""

from rankshift_assets.cli import main

if __name__ == "__main__":
    main()
