"""The process of a command."""

import atexit
import gc


def main() -> None:
    """Most of what a command makes is imported code, which is not worth searching for garbage."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)

    from knockon.cli import app

    app.main()


if __name__ == "__main__":
    main()
