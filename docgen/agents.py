"""The presets. The benchmark writes the other tables of their page, since those take real runs."""

from docgen.markdown import names, table
from snapshot.suite import config, layers, profiles

_HEAD = ("Preset", "Installs", "Profiles", "Model", "Records with", "Reuses a process")


def blocks() -> dict[str, str]:
    return {"presets": table(_HEAD, map(_row, layers.preset_names()))}


def _row(name: str) -> tuple[str, ...]:
    preset, install = layers.preset(name), config.preset_installs()[name]
    served = preset.get("profiles") or dict.fromkeys((profiles.DEFAULT, *preset.get("args", ())))
    return (
        f"[`{name}`](../../snapshot/suite/presets/{name}.yml)",
        f"{install.tool} `{install.spec}`",
        ", ".join(served),
        names([preset["model"]]),
        names([preset["upstream"]["keyEnv"]]),
        "yes" if preset.get("reuse") else "no",
    )
