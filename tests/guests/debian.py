"""Unpacks Debian's packages into the build directory. Nothing here installs one."""

import functools
import os
import re
import shutil
import subprocess
import unittest

from harness import BIN, need

WORK = BIN.parents[1] / "guests"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def call(*argv, **options):
    """For downloads and builds, which may take longer than a test's commands."""
    done = subprocess.run([str(word) for word in argv], stdin=subprocess.DEVNULL, text=True,
                          capture_output=True, **options)
    if done.returncode:
        raise AssertionError(f"{argv} ended with {done.returncode}:\n"
                             f"{done.stdout[-6000:]}{done.stderr[-4000:]}")
    return done.stdout


@functools.cache
def mirror():
    need("apt-get", "dpkg-deb")
    found = call("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not found:
        raise unittest.SkipTest("apt knows no Debian mirror; try apt-get update")
    return found[0]


@functools.cache
def apt_options(suite, architecture):
    """For an apt with a state of its own, in which nothing is installed."""
    state = WORK / "apt" / f"{suite}-{architecture}"
    (state / "lists" / "partial").mkdir(parents=True, exist_ok=True)
    (state / "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirror()} {suite} main\n")
    settings = {"Dir::Etc::SourceList": state / "sources.list", "Dir::Etc::SourceParts": "-",
                "Dir::State": state, "Dir::State::status": os.devnull, "Dir::Cache": state,
                "APT::Architecture": architecture, "APT::Architectures": architecture,
                "Acquire::Languages": "none"}
    options = [f"-o{name}={value}" for name, value in settings.items()]
    call("apt-get", *options, "update")
    return options


def keep_links_inside(root):
    for link in list(root.rglob("*")):
        if link.is_symlink() and os.readlink(link).startswith("/"):
            target = root / os.readlink(link).lstrip("/")
            link.unlink()
            link.symlink_to(os.path.relpath(target, link.parent))


def unpacked(name, fetch):
    """A directory with the contents of the packages that `fetch` puts in the one it is given."""
    root = WORK / name
    if not root.exists():
        draft = WORK / f"{name}.draft"
        shutil.rmtree(draft, ignore_errors=True)
        (draft / "partial").mkdir(parents=True)
        fetch(draft)
        for package in draft.glob("*.deb"):
            call("dpkg-deb", "--extract", package, draft / "root")
        keep_links_inside(draft / "root")
        (draft / "root").rename(root)
        shutil.rmtree(draft)
    return root


def with_dependencies(name, suite, architecture, *packages):
    return unpacked(name, lambda directory: call(
        "apt-get", *apt_options(suite, architecture), f"-oDir::Cache::Archives={directory}",
        "install", "--download-only", "--no-install-recommends", "-y", *packages))


def for_this_machine(name, *packages):
    return unpacked(name, lambda directory: call("apt-get", "download", *packages, cwd=directory))


def arm64_kernel(suite):
    def fetch(directory):
        options = apt_options(suite, "arm64")
        needs = call("apt-cache", *options, "depends", "linux-image-cloud-arm64")
        call("apt-get", *options, "download", re.search(r"Depends: (linux-image-\S+)", needs)[1],
             cwd=directory)

    return unpacked(f"kernel-{suite}", fetch)
