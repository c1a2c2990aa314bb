"""The `snapshot` command, also run as `python -m snapshot`."""

import sys


def main() -> None:
    try:
        from snapshot.cli import program

        sys.exit(program.run(sys.argv[1:]))
    except KeyboardInterrupt:  # during the imports; later on, the task handles it
        sys.exit(130)


if __name__ == "__main__":
    main()
