"""The test agent as a package, in a folder that pip can be pointed at."""

import os
import zipfile


def only_from(folder):
    """The environment in which pip finds what is published there, and nothing else."""
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(folder), "PIP_CONFIG_FILE": os.devnull}


def publish(folder, version, source, requires="", python=""):
    info = f"tiny_agent-{version}.dist-info"
    needs = f"Requires-Dist: {requires}\n" if requires else ""
    needs += f"Requires-Python: {python}\n" if python else ""
    files = {
        "tiny_agent.py": source + "\n\ndef main():\n    serve()\n    os._exit(0)\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: tiny-agent\nVersion: {version}\n{needs}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "[console_scripts]\ntiny-agent = tiny_agent:main\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(folder / f"tiny_agent-{version}-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
