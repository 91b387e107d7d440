#!/usr/bin/env python3
"""Packs the binary into dist/, as a wheel and as an npm package. It publishes nothing.

It needs Python 3.11, maturin for the wheel, and npm for the rest.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
import zipfile
from pathlib import Path, PurePosixPath

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / "dist"
CRATE = tomllib.loads((ROOT / "Cargo.toml").read_text(encoding="utf-8"))["package"]
TARBALL = DIST / f"hostsim-{CRATE['version']}.tgz"
STEPS = ["wheel", "npm", "check"]

# From the words in a wheel's platform tag to Node's.
SYSTEMS = {"linux": "linux", "macosx": "darwin", "win": "win32"}
PROCESSORS = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64", "arm64": "arm64"}


def find(program: str, path: str | None = None) -> str:
    """The whole path, since Windows would not find `npm.cmd` by its name."""
    return shutil.which(program, path=path) or sys.exit(f"{program} is not on the PATH; install it")


def build_wheel(profile: str, options: list[str]) -> None:
    command = [find("maturin"), "build", "--profile", profile, "--out", str(DIST), *options]
    subprocess.run(command, cwd=ROOT, check=True)


def node_platform(wheel: Path) -> str:
    tag = wheel.stem.rpartition("-")[2]
    system = next(name for word, name in SYSTEMS.items() if word in tag)
    processor = next(name for word, name in PROCESSORS.items() if word in tag)
    return f"{system}-{processor}"


def build_npm() -> None:
    """One package with the binary of every wheel in dist/, so that it installs from one file."""
    wheels = sorted(DIST.glob(f"hostsim-{CRATE['version']}-*.whl"), key=os.path.getmtime)
    if not wheels:
        sys.exit("dist/ has no wheel to take the binary from; run the step `wheel` first")
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder)
        for name in ["npm/hostsim.js", "README.md", "LICENSE"]:
            shutil.copy(ROOT / name, package)
        for wheel in wheels:
            with zipfile.ZipFile(wheel) as archive:
                [member] = [name for name in archive.namelist() if ".data/scripts/" in name]
                binary = package / node_platform(wheel) / PurePosixPath(member).name
                binary.parent.mkdir(exist_ok=True)
                binary.write_bytes(archive.read(member))
                binary.chmod(0o755)
        keys = ["name", "version", "description", "license", "keywords"]
        manifest = {key: CRATE[key] for key in keys} | {"bin": {"hostsim": "hostsim.js"}}
        (package / "package.json").write_text(json.dumps(manifest, indent=2), encoding="utf-8")
        pack = [find("npm"), "pack", "--silent", "--pack-destination", str(DIST)]
        subprocess.run(pack, cwd=package, check=True)


def run_demo(installed: Path, folder: Path) -> None:
    """Runs the demo as someone would who has neither the source nor Rust."""
    folders = [entry for entry in os.get_exec_path() if not shutil.which("cargo", path=entry)]
    env = os.environ | {"PATH": os.pathsep.join(folders)}
    hostsim = find("hostsim", str(installed))
    subprocess.run([hostsim, "init", "--demo", folder], env=env, check=True, capture_output=True)
    blame = [hostsim, "blame", "--fail-on", "host", "--format", "json"]
    ran = subprocess.run(blame, cwd=folder, env=env, check=False, stdout=subprocess.PIPE)
    blamed = [cell["blame"] for cell in json.loads(ran.stdout)["cells"] if cell.get("blame")]
    verdicts = {blame["verdict"] for blame in blamed}
    # The demo has faults on purpose, so it ends with a finding.
    if ran.returncode != 1 or not {"tool-definition", "host"} <= verdicts:
        sys.exit(f"{hostsim} exited with {ran.returncode} and gave the verdicts {verdicts}")
    print(f"{folder.name}: the demo explained {len(blamed)} failures")


def check() -> None:
    with tempfile.TemporaryDirectory() as folder:
        python, node = Path(folder, "python"), Path(folder, "node")
        venv.create(python, with_pip=True)
        scripts = python / ("Scripts" if os.name == "nt" else "bin")
        pip = [find("pip", str(scripts)), "install", "--quiet", "--no-index", "--find-links"]
        subprocess.run([*pip, DIST, f"hostsim=={CRATE['version']}"], check=True)
        run_demo(scripts, Path(folder, "wheel"))
        npm = [find("npm"), "install", "--silent", "--offline", "--no-audit", "--prefix"]
        subprocess.run([*npm, node, TARBALL], check=True)
        run_demo(node / "node_modules" / ".bin", Path(folder, "npm"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", default="release", help="cargo's profile (default: release)")
    parser.add_argument("--only", choices=STEPS, help="one step; `check` installs both packages")
    parser.add_argument("maturin", nargs="*", help="after --, further options for `maturin build`")
    args = parser.parse_args()
    steps = [args.only] if args.only else STEPS
    if "wheel" in steps:
        build_wheel(args.profile, args.maturin)
    if "npm" in steps:
        build_npm()
    if "check" in steps:
        check()


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(str(error))
