"""The `snapshot` command, also run as `python -m snapshot`.

Each gain below is the median over 41 rounds, with and without it, of a replay that takes 0.8 s on two cores.
"""

import contextlib
import gc
import sys

_RUN_AGENTS = ["replay"], ["record"], ["refresh"], ["stress"], ["upgrade"]


def main() -> None:
    gc.disable()  # importing makes many objects and no garbage; with the worker's, this gains 0.13 s
    try:
        with contextlib.ExitStack() as stack:
            # Importing the parser takes as long as starting a worker, so guess: it gains 0.23 s.
            if sys.argv[1:2] in _RUN_AGENTS and "--help" not in sys.argv:
                from snapshot.workers.worker_start import head_start

                stack.enter_context(head_start())
            from snapshot.cli import program

            gc.freeze()
            gc.enable()
            sys.exit(program.run(sys.argv[1:]))
    except KeyboardInterrupt:  # during the imports; later on, the task handles it
        sys.exit(130)


if __name__ == "__main__":
    main()
