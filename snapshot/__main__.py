"""The `snapshot` command, also run as `python -m snapshot`. docs/performance.md gives each trick's gain."""

import contextlib
import gc
import sys


def main() -> None:
    gc.disable()  # importing makes many objects and no garbage
    try:
        from snapshot.workers import worker_start

        # Importing the parser takes as long as starting a worker, so guess. A wrong guess costs only time.
        runs_agents = sys.argv[1:2] in (["replay"], ["record"], ["refresh"], ["stress"])
        with worker_start.head_start() if runs_agents else contextlib.nullcontext():
            from snapshot.cli import program

            gc.freeze()
            gc.enable()
            sys.exit(program.run(sys.argv[1:]))
    except KeyboardInterrupt:  # during the imports; later on, the task handles it
        sys.exit(130)


if __name__ == "__main__":
    main()
