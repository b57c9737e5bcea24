"""What each C file includes, declares and uses."""

import functools
import pathlib
import re

PRODUCT = ("agent", "format", "record", "tools")
# Every file speaks in these.
VOCABULARY = {f"format/base/{name}.h" for name in ("array", "error", "memory")}
NOT_CODE = re.compile(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])\'', re.S)
DECLARATIONS = (r"^(?!typedef|return)(?:[a-z_][^\n(={]*?[ *])?(\w+)\(", r"^#define (\w+)",
                r"\b((?:struct|enum|union) \w+) \{", r"^extern [^;(]*?(\w+)(?:\[\w*\])?;")


class File:
    def __init__(self, path, text):
        self.path = path
        self.includes = re.findall(rf'^#include "((?:{"|".join(PRODUCT)})/.*)"', text, re.M)
        code = NOT_CODE.sub(" ", text)
        self.declared = {name for pattern in DECLARATIONS
                         for name in re.findall(pattern, code, re.M)}
        for body in re.findall(r"\benum\b[\w ]*\{(.*?)\}", code, re.S):
            self.declared.update(re.findall(r"(?:^|,)\s*([A-Z]\w*)", body))
        words = re.findall(r"(?<![.>\w])((?:struct |enum |union )?[A-Za-z_]\w*)", code)
        self.used = set(words) - self.declared - set(re.findall(r"^(struct \w+);", code, re.M))

    @property
    def folder(self):
        return self.path.rpartition("/")[0]


class Tree:
    def __init__(self, texts):
        self.files = {path: File(path, text) for path, text in texts.items()}

    @classmethod
    def read(cls, top):
        return cls({str(path.relative_to(top)): path.read_text() for name in PRODUCT
                    for path in sorted(pathlib.Path(top, name).rglob("*.[ch]"))})

    @functools.cache
    def reached(self, path):
        direct = [name for name in self.files[path].includes if name in self.files]
        return set(direct).union(*map(self.reached, direct))

    def indirect_uses(self, file):
        """Headers that it needs but gets through another's, each with one name that it uses."""
        own = self.files.get(file.path[:-1] + "h", file)
        direct = {own.path, *own.includes, *file.includes, *VOCABULARY}
        known = set().union(*(self.files[name].declared for name in direct if name in self.files))
        needs = {name: (file.used - known) & self.files[name].declared
                 for name in sorted(self.reached(file.path) - direct)}
        return {name: min(used) for name, used in needs.items() if used}
