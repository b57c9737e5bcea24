"""A fresh minimal Debian to run commands in, so that nothing of ours is installed on the host."""

import os
import shutil
import unittest

from debian import call, mirror
from harness import BIN, need

SUITE = "bookworm"
WORK = BIN.parents[1] / "packages"
# Mounts and processes belong to namespaces that end with the command, so none can be left behind.
APART = ("unshare", "--mount", "--pid", "--fork", "--kill-child")


def minimal():
    """Made once for a build directory, and only ever copied."""
    need("debootstrap", "unshare")
    if os.geteuid() != 0:
        raise unittest.SkipTest("only root can make a Debian root")
    if not (WORK / "minimal").exists():
        draft = WORK / "minimal.draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        call("unshare", "--mount", "debootstrap", "--variant=minbase", SUITE, draft, mirror())
        draft.rename(WORK / "minimal")
    return WORK / "minimal"


class Root:
    def __init__(self, path):
        self.path = path
        call("cp", "--archive", minimal(), path)
        shutil.copy("/etc/resolv.conf", path / "etc")
        (path / "etc/dpkg/dpkg.cfg.d/no-sync").write_text("force-unsafe-io\n")
        (path / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
        (path / "usr/sbin/policy-rc.d").chmod(0o755)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        shutil.rmtree(self.path)

    def shell(self, script):
        environment = {name: value for name, value in os.environ.items() if name.endswith("_proxy")}
        environment.update(PATH="/usr/local/bin:/usr/sbin:/usr/bin", HOME="/root",
                           DEBIAN_FRONTEND="noninteractive")
        enter = ('mount -t proc proc "$0/proc" && mount -t sysfs -o ro sysfs "$0/sys" && '
                 'mount -t devpts -o newinstance devpts "$0/dev/pts" && '
                 'exec chroot "$0" bash -e -o pipefail -c "cd /root; $1"')
        return call(*APART, "sh", "-c", enter, self.path, script, env=environment)
