"""Installing under --confine. Each package would leave a mark outside, and does so without the flag."""

import io
import json
import shutil
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.agent.sandbox.sites import Site
from tests.support.project import AGENT, say
from tests.support.wheels import only_from, publish

BUILDS = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")


@pytest.fixture
def site():
    """As the user who runs the tests, whose npm another may be unable to reach."""
    with Site("oneself") as made:
        made.add("one", [say("Hi")])
        yield made


def pack(path, top, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))


def test_a_wheel_is_installed_and_its_code_runs_only_inside(site):
    mark = site.outside / "ran"
    publish(site.folder, "1.0", f"import os\nos.system('touch {mark}')\n{AGENT.read_text()}")
    site.env |= only_from(site.folder)
    site.configure(confine="off", install={"pip": "tiny-agent==1.0"}, command=["tiny-agent"])

    site.run("refresh", "--confine").passed()

    assert not mark.exists()
    site.run("replay", "--strict").passed()
    assert mark.exists()


@pytest.mark.parametrize("spec", ["source==1.0", "tiny-agent==1.0"], ids=["itself", "a dependency"])
def test_pip_builds_nothing(site, spec):
    mark, source = site.outside / "ran", site.folder / "source-1.0.tar.gz"
    pack(source, "source-1.0", {"pyproject.toml": BUILDS, "backend.py": f"open('{mark}', 'w')"})
    publish(site.folder, "1.0", "", requires=f"source @ {source.as_uri()}")
    site.env |= only_from(site.folder)
    site.configure(install={"pip": spec})

    ran = site.run("refresh", "--confine")

    assert (ran.status, "pip takes only wheels" in ran.output, mark.exists()) == (2, True, False)
    site.run("refresh")
    assert mark.exists()


@pytest.fixture
def npm_publish(site):
    """A registry on loopback, and the function that adds to it."""
    (root := site.folder / "registry").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        programs = ":".join(str(Path(shutil.which(name)).parent) for name in ("npm", "node"))
        quiet = {"npm_config_registry": url, "npm_config_noproxy": "127.0.0.1", "NO_PROXY": "127.0.0.1"}
        site.env |= {**quiet, "PATH": f"{programs}:{site.env['PATH']}"}

        def add(name, **fields):
            manifest = {"name": name, "version": "1.0.0", **fields}
            (root / name).parent.mkdir(exist_ok=True)
            pack(root / f"{name}.tgz", "package", {"package.json": json.dumps(manifest)})
            version = {**manifest, "dist": {"tarball": f"{url}/{name}.tgz"}}
            listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
            (root / name).write_text(json.dumps(listing))

        yield add
        server.shutdown()


@needs_npm
def test_the_projects_own_npm_settings_choose_the_registry_and_are_not_kept(site, npm_publish):
    npm_publish("@ours/agent")
    (site.folder / ".npmrc").write_text(f"@ours:registry={site.env['npm_config_registry']}\n")
    site.env["npm_config_registry"] += "/public/"
    site.configure(install={"npm": "@ours/agent@1.0.0"})

    assert "Installed @ours/agent@1.0.0" in site.run("refresh").passed().output
    assert list(site.folder.rglob(".npmrc")) == [site.folder / ".npmrc"]


@needs_npm
def test_npms_scripts_run_in_a_sandbox_and_an_optional_package_may_fail(site, npm_publish):
    mark = site.outside / "ran"
    scripts = {"postinstall": f"touch built; touch {mark} ../../escaped; true"}
    npm_publish("tiny-agent", scripts=scripts, optionalDependencies={"extra": "1.0.0"})
    npm_publish("extra", scripts={"install": "false"})
    site.configure(install={"npm": "tiny-agent@1.0.0"})

    site.run("refresh", "--confine").passed()

    [folder] = (path for path in (site.folder / "cache/agents").iterdir() if path.is_dir())
    found = [
        folder / "node_modules/tiny-agent/built",
        folder / "node_modules/extra",
        folder / "escaped",
        mark,
    ]
    assert [path.exists() for path in found] == [True, False, False, False]
    shutil.rmtree(folder)
    site.run("refresh").passed()
    assert mark.exists()


@needs_npm
def test_a_script_that_fails_in_its_sandbox_says_so(site, npm_publish):
    npm_publish("tiny-agent", scripts={"install": f"touch {site.outside}/ran"})
    site.configure(install={"npm": "tiny-agent@1.0.0"})

    ran = site.run("refresh", "--confine")

    assert (ran.status, "the install scripts of tiny-agent@1.0.0 failed in confinement" in ran.output) == (
        2,
        True,
    )


@needs_npm
def test_a_dependency_from_a_folder_is_refused(site, npm_publish):
    mark, folder = site.outside / "ran", site.suite / "local"
    folder.mkdir()
    scripts = dict.fromkeys(("prepare", "install"), f"touch {mark}")
    (folder / "package.json").write_text(
        json.dumps({"name": "local", "version": "1.0.0", "scripts": scripts})
    )
    npm_publish("tiny-agent", dependencies={"local": f"file:{folder}"})
    site.configure(install={"npm": "tiny-agent@1.0.0"})

    ran = site.run("refresh", "--confine")

    assert (ran.status, mark.exists()) == (2, False), ran.output
    assert "npm takes only published packages" in ran.output
