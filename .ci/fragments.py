"""Check that each Cython fragment uses only earlier ones, and that its header says which.

    python .ci/fragments.py          fail on a use of a later fragment, or on a stale header
    python .ci/fragments.py --fix    rewrite the headers

A compiled module (.pyx) includes fragments (.pxi) in order. A fragment's header ends with the
names that it provides to other files, and the fragments that it uses.
"""

import os
import re
import sys
import textwrap
from collections import defaultdict
from pathlib import Path

CORE = Path(__file__).resolve().parents[1] / "fasttree" / "_core"

INCLUDE = re.compile(r'^include "(.+)"', re.MULTILINE)
NOT_CODE = re.compile(r'""".*?"""|"[^"\n]*"|#[^\n]*', re.DOTALL)
HEADER = re.compile(r"\A((?:#.*\n)+?)(?:#\n# Provides:.*\n(?:#.*\n)*)?(?=\n)")
DEFINITIONS = (
    r"^(?:cdef (?:struct|union|enum|class)|ctypedef fused) (\w+)",
    r"^(?:cdef|def|ctypedef) [^(=:\n]*?(\w+)\(",
    r"^(?:cdef [\w ]+ )?([A-Z][A-Z0-9_]+)(?: =|\[)",
    r"^ctypedef \w+ (\w+)$",
    r"^ctypedef .*?\(\*(\w+)\)",
)
BLOCK = re.compile(r"^cdef (?:enum|extern).*:\s*\n((?:(?: .*)?\n)+)", re.MULTILINE)
# A local variable may share a function's name, so a lower-case name counts only where it is
# called or specialised. The name after a dot is a field or a method.
USE = re.compile(r"(?<![\w.])(?:[A-Z]\w*|[a-z_]\w*(?=\(|\[[A-Z]))")
METHOD = re.compile(r"^    c?def [^(=\n]*?\w+\(", re.MULTILINE)


def code_of(path: Path) -> str:
    return NOT_CODE.sub("", path.read_text("utf-8"))


def defined_in(path: Path) -> list[str]:
    """Return the top-level names of a file, in their order."""
    code = code_of(path)
    found = [each for form in DEFINITIONS for each in re.finditer(form, code, re.MULTILINE)]
    names = [(each.start(), each[1]) for each in found]
    for block in BLOCK.finditer(code):
        items = re.findall(r"(\w+) *(?:[(=].*)?$", block[1], re.MULTILINE)
        names += [(block.start(), name) for name in items]
    return list(dict.fromkeys(name for _, name in sorted(names, key=lambda each: each[0])))


def used_in(path: Path) -> set[str]:
    return set(USE.findall(METHOD.sub("(", code_of(path)))) - set(defined_in(path))


def fragments_of(path: Path) -> list[Path]:
    """Return what a file includes, in order. A list of includes stands for its items."""
    fragments = []
    for name in INCLUDE.findall(path.read_text("utf-8")):
        included = (path.parent / name).resolve()
        fragments += fragments_of(included) or [included]
    return fragments


def label(fragment: Path, user: Path) -> str:
    package = CORE / user.relative_to(CORE).parts[0]
    start = package if fragment.is_relative_to(package) else CORE
    return Path(os.path.relpath(fragment, start)).with_suffix("").as_posix()


def comment(title: str, items: list[str]) -> str:
    text = f"{title}: {', '.join(items) or 'nothing'}"
    return textwrap.fill(text, 100, initial_indent="# ", subsequent_indent="#     ") + "\n"


def main() -> int:
    problems = []
    wanted: dict[Path, set[str]] = defaultdict(set)
    uses: dict[Path, list[Path]] = {}
    for module in sorted(CORE.rglob("*.pyx")):
        fragments = fragments_of(module)
        owners = {name: fragment for fragment in fragments for name in defined_in(fragment)}
        for position, user in enumerate([*fragments, module]):
            names = used_in(user) & owners.keys()
            uses[user] = [each for each in fragments if each in map(owners.get, names)]
            for name in sorted(names):
                wanted[owners[name]].add(name)
                if fragments.index(owners[name]) > position:
                    problems.append(f"{user} uses {name} from the later {owners[name].name}")
            if user != module:
                for name in sorted(used_in(user) & set(defined_in(module))):
                    problems.append(f"{user} uses {name} from {module.name}, which includes it")

    for fragment in (path for path in uses if path.suffix == ".pxi"):
        text = fragment.read_text("utf-8")
        if not (header := HEADER.match(text)):
            problems.append(f"{fragment} does not open with a comment")
            continue
        for_python = re.findall(r"^(?:def|cdef class) (\w+)", text, re.MULTILINE)
        provided = [
            name for name in defined_in(fragment) if name in {*wanted[fragment], *for_python}
        ]
        used = [label(each, fragment) for each in uses[fragment]]
        right = f"{header[1]}#\n{comment('Provides', provided)}{comment('Uses', used)}"
        if "--fix" in sys.argv:
            fragment.write_text(right + text[header.end() :], "utf-8")
        elif header[0] != right:
            problems.append(f"{fragment} has a stale header. Run python .ci/fragments.py --fix")

    print(*dict.fromkeys(problems), sep="\n", end="\n" * bool(problems))
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
