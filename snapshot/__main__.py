"""The `snapshot` command, also run as `python -m snapshot`."""

import contextlib
import gc
import sys


def main() -> None:
    try:
        _run()
    except KeyboardInterrupt:  # during the imports; later on, the task handles it
        sys.exit(130)


def _run() -> None:
    gc.disable()  # importing makes many objects and no garbage
    from snapshot.run import spawning

    needs_worker = sys.argv[1:2] in (["replay"], ["record"], ["refresh"], ["stress"])
    with spawning.head_start() if needs_worker else contextlib.nullcontext():
        from snapshot.cli.program import Snapshot

        gc.freeze()
        gc.enable()
        Snapshot().run()


if __name__ == "__main__":
    main()
