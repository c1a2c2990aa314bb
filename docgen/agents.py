"""The presets. The benchmark writes the other tables of their page, since those take real runs."""

from docgen.markdown import names, table
from snapshot.base import yamlio
from snapshot.suite import config, layers

_HEAD = ("Preset", "Installs", "Profiles", "Model", "Records with", "Reuses a process")


def blocks() -> dict[str, str]:
    return {"presets": table(_HEAD, map(_row, layers.preset_names()))}


def _row(name: str) -> tuple[str, ...]:
    suite = f"version: 1\ncompositions: {{default: {{preset: {name}}}}}"
    [agent] = config.parse_config(yamlio.parse(suite, config.SUITE_FILE)).values()
    preset, install = layers.preset(name), config.preset_installs()[name]
    return (
        f"[`{name}`](../../snapshot/suite/presets/{name}.yml)",
        f"{install.tool} `{install.spec}`",
        ", ".join(agent.offered_profiles),
        names([preset["model"]]),
        names([preset["upstream"]["keyEnv"]]),
        "yes" if agent.reuse else "no",
    )
