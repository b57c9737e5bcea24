"""Holds the code to the table of folders in docs/architecture.md."""

import pathlib
import re
import unittest

from includes import Tree

TOP = pathlib.Path(__file__).resolve().parents[2]


def read_table(page):
    """For each folder, all those that it may include: the ones in its row, and theirs."""
    allowed = {}
    for folders, below in re.findall(r"^\| (`\w+/.*?) \|.*\|(.*)\|$", page, re.M):
        # Only earlier rows are known yet, so there can be no circle.
        reach = set().union(*(allowed[name] for name in re.findall(r"`(\S+)/`", below)))
        allowed.update({name: {name} | reach for name in re.findall(r"`(\S+)/`", folders)})
    return allowed


def crossings(tree, allowed):
    return [f"{file.path} includes {name}" for file in tree.files.values() for name in file.includes
            if name.rpartition("/")[0] not in allowed.get(file.folder, ())]


def indirect_uses(tree):
    return [f"{file.path} uses {used}, but does not include {name}" for file in tree.files.values()
            for name, used in tree.indirect_uses(file).items()]


class Layers(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        page = (TOP / "docs" / "architecture.md").read_text()
        cls.allowed = read_table(re.search(r"^## Folders$.*?^## ", page, re.M | re.S)[0])
        cls.tree = Tree.read(TOP)

    def test_the_table_has_each_folder(self):
        self.assertEqual({file.folder for file in self.tree.files.values()}, set(self.allowed))

    def test_a_folder_includes_only_those_beneath_it(self):
        self.assertEqual(crossings(self.tree, self.allowed), [])

    def test_a_file_includes_what_it_uses(self):
        self.assertEqual(indirect_uses(self.tree), [])

    def test_the_checks_can_fail(self):
        tree = Tree({"format/a/low.h": "void low_run(void);\n",
                     "format/a/low.c": '#include "format/b/middle.h"\n',
                     "format/b/middle.h": '#include "format/a/low.h"\n',
                     "format/c/top.c": '#include "format/b/middle.h"\nint f()\n{\n\tlow_run();\n}'})
        allowed = read_table("| `format/a/` | x | |\n| `format/b/` | x | `format/a/` |\n"
                             "| `format/c/` | x | `format/b/` |")
        self.assertEqual(crossings(tree, allowed), ["format/a/low.c includes format/b/middle.h"])
        self.assertEqual(indirect_uses(tree),
                         ["format/c/top.c uses low_run, but does not include format/a/low.h"])
