"""`python -m ui` is the `mwcam` command."""

from ui.cli import main

if __name__ == "__main__":
    main()
