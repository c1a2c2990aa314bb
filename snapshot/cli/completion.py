"""Shell completion, written from the tasks themselves."""

import shlex
from collections.abc import Callable, Iterator, Sequence

from invoke.context import Context

from snapshot.base.errors import UsageError
from snapshot.cli.command import Command, Flag, command

# What a flag's value is completed with: one of these three, or the words of a choice.
_FOLDERS, _FILES, _KEYS = "@folders", "@files", "@keys"
_BY_VALUE = {"DIR": _FOLDERS, "FILE": _FILES, "PATH": _FILES, "GLOB": _KEYS, "KEY": _KEYS}


def _values(flag: Flag) -> str:
    from snapshot.run.platforms import PLATFORMS
    from snapshot.suite.composition import PERMISSIONS, PROFILES
    from snapshot.suite.config import preset_names
    from snapshot.suite.steps import ANSWER_KINDS

    choices = {
        "preset": preset_names(),
        "profile": PROFILES,
        "permission": PERMISSIONS,
        "answer": ANSWER_KINDS,
        "platform": PLATFORMS,
        "shell": list(_SHELLS),
    }
    return " ".join(choices.get(flag.parameter, ())) or _BY_VALUE.get(flag.value, "")


def _cases(tasks: Sequence[Command]) -> str:
    """A function that bash and zsh share. It sets `offer` from the task, the last word and this one."""

    def arms() -> Iterator[tuple[str, str]]:
        for task in tasks:
            named = [flag for flag in task.flags if not flag.positional]
            yield from ((f'"{task.name} {flag.name} "*', _values(flag)) for flag in named if flag.value)
            names = " ".join([*(flag.name for flag in named), "--help"])
            yield f'"{task.name} "*" -"*', names
            yield f'"{task.name} "*', next((_values(flag) for flag in task.flags if flag.positional), names)
        yield '" "*', " ".join([*(task.name for task in tasks), "--help", "--version"])

    body = "".join(f"    {pattern}) offer={shlex.quote(offer)} ;;\n" for pattern, offer in arms())
    return f'_snapshot_offer() {{\n  case "$1 $2 $3" in\n{body}  esac\n}}\n'


_BASH = """
_snapshot() {
  local word=${COMP_WORDS[COMP_CWORD]} last=${COMP_WORDS[COMP_CWORD-1]} task= offer= suite=scenarios i
  ((COMP_CWORD > 1)) && task=${COMP_WORDS[1]}
  # Bash splits --flag=value into three words.
  if [[ $word == = ]]; then word=; elif [[ $last == = ]]; then last=${COMP_WORDS[COMP_CWORD-2]}; fi
  for ((i = 2; i < ${#COMP_WORDS[@]} - 1; i++)); do
    [[ ${COMP_WORDS[i]} == --suite ]] || continue
    suite=${COMP_WORDS[i+1]}
    [[ $suite == = ]] && suite=${COMP_WORDS[i+2]}
  done
  _snapshot_offer "$task" "$last" "$word"
  [[ $offer == @f* ]] && compopt -o filenames 2>/dev/null
  COMPREPLY=()
  # Keys are never given to `compgen -W`, which would expand them.
  while IFS= read -r i; do
    [[ $i == "$word"* ]] && COMPREPLY+=("$i")
  done < <(case $offer in
    (@folders) compgen -d -- "$word" ;;
    (@files) compgen -f -- "$word" ;;
    (@keys) snapshot list --suite "$suite" 2>/dev/null ;;
    (*) compgen -W "$offer" ;;
  esac)
  return 0
}
complete -F _snapshot snapshot
"""
_ZSH = """
_snapshot() {
  local task= offer= suite=scenarios last=$words[CURRENT-1] at=${words[(I)--suite]}
  ((CURRENT > 2)) && task=$words[2]
  ((at)) && suite=${(Q)words[at+1]}
  compset -P '--[a-z-]*=' && last=${IPREFIX%=}
  _snapshot_offer "$task" "$last" "$PREFIX"
  case $offer in
    @folders) _files -/ ;;
    @files) _files ;;
    @keys) compadd -- ${(f)"$(snapshot list --suite "$suite" 2>/dev/null)"} ;;
    *) compadd -- ${=offer} ;;
  esac
}
compdef _snapshot snapshot
"""
_FISH = """function __snapshot_task
    set -l words (commandline -opc)
    test "$words[2]" = "$argv[1]"
end
function __snapshot_keys
    set -l words (commandline -opc)
    set -l suite scenarios
    set -l at (contains -i -- --suite $words); and set suite $words[(math $at + 1)]
    snapshot list --suite "$suite" 2>/dev/null
end
complete -c snapshot -f
complete -c snapshot -l help
complete -c snapshot -n __snapshot_task -l version
"""
_FISH_VALUES = {_FOLDERS: "-a '(__fish_complete_directories)'", _FILES: "-F", _KEYS: "-a '(__snapshot_keys)'"}


def _fish(tasks: Sequence[Command]) -> str:
    lines = []
    for task in tasks:
        lines.append(f"-n __snapshot_task -a {task.name} -d {shlex.quote(task.summary)}")
        for flag in task.flags:
            offer = _values(flag)
            name = "" if flag.positional else f"-l {flag.name[2:]} " + ("-r " if flag.value else "")
            files = "" if offer == _FILES else "-f "
            values = _FISH_VALUES.get(offer, f"-a '{offer}'")
            lines.append(
                f"-n '__snapshot_task {task.name}' {name}{files}{values} -d {shlex.quote(flag.help)}"
            )
    return _FISH + "".join(f"complete -c snapshot {line}\n" for line in lines)


_SHELLS: dict[str, Callable[[Sequence[Command]], str]] = {
    "bash": lambda tasks: _cases(tasks) + _BASH,
    "zsh": lambda tasks: _cases(tasks) + _ZSH,
    "fish": _fish,
}


@command(own_help={"shell": ("SHELL", "bash, zsh or fish.")})
def completion(c: Context, shell: str) -> None:
    """Print a script that completes tasks, flags and scenario keys.

    Load it from your shell's start-up file:

      bash   eval "$(snapshot completion bash)"
      zsh    eval "$(snapshot completion zsh)"     (after compinit)
      fish   snapshot completion fish | source
    """
    from snapshot.cli import registry  # which lists this task too
    from snapshot.report import console

    if shell not in _SHELLS:
        raise UsageError(f"the shell must be bash, zsh or fish, not {shell!r}")
    console.write(_SHELLS[shell](registry.TASKS))
