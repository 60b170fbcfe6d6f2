"""Keeps versions.lock: for each class with a version by hand, that version and a hash of the code that it can reach.

`make lock` records new classes and raised versions. `make lock SAME="FitStep ..."` (or SAME=all) declares that a
change leaves those classes' results as they were.
"""

import ast
import json
import re
import sys
from pathlib import Path

from rankshift_assets.engine.results import digest
from rankshift_assets.engine.syntax import normalised_ast

ROOT = Path(__file__).parent.parent
LOCK = ROOT / "versions.lock"
BASES = {"Versioned", "Learner"}
# Members that cannot change what is stored. A search space is a setting of each trial.
UNSTORED = {"version", "about", "published", "facts", "table", "space", "cost", "schema"}
# What one versioned class calls on another, whose own version covers it.
OWN_WORK = {"make", "read", "checks", "content", "assign_splits", "fit", "predict", "settings", "code"}


def package_files():
    paths = (
        path for path in (ROOT / "rankshift_assets").rglob("*") if path.suffix in (".py", ".sql", ".jinja", ".css")
    )
    return {path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8") for path in paths}


def _defined_by(node):
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", None)]
    return [name.id for target in targets if target for name in ast.walk(target) if isinstance(name, ast.Name)]


class _WithoutImports(ast.NodeTransformer):
    def visit_ImportFrom(self, node):
        return ast.Pass() if node.module.startswith("rankshift_assets") else node


class Package:
    def __init__(self, files):
        self.files, self.definitions, self.imported, self.hashes = files, {}, {}, {}
        for path, text in files.items():
            if path.endswith(".py"):
                module, tree = path[:-3].replace("/", "."), ast.parse(text)
                for node in ast.walk(tree):
                    if isinstance(node, ast.ImportFrom):
                        self.imported |= {
                            (module, each.asname or each.name): (node.module, each.name) for each in node.names
                        }
                for node in _WithoutImports().visit(tree).body:
                    self.definitions |= {(module, name): node for name in _defined_by(node)}

    def resolve(self, module, node):
        """The definition in the package that a name, or `module.name`, stands for."""
        if isinstance(getattr(node, "ctx", None), ast.Store):
            return None
        if isinstance(node, ast.Subscript):
            return self.resolve(module, node.value)
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            key = ".".join(self.imported.get((module, node.value.id), ())), node.attr
        else:
            key = module, getattr(node, "id", None)
        while key in self.imported and key not in self.definitions:
            key = self.imported[key]
        return key if key in self.definitions else None

    def lineage(self, key):
        """A class and its bases in the package."""
        bases = (self.resolve(key[0], base) for base in getattr(self.definitions[key], "bases", ()))
        return [key, *(each for base in bases if base for each in self.lineage(base))]

    def is_versioned(self, key):
        return any(name in BASES for _, name in self.lineage(key))

    def members(self, key):
        return [(key[0], node) for node in self.definitions[key].body if not UNSTORED & set(_defined_by(node))]

    def reach(self, root):
        """All that `root` names, and so on. Of another versioned class, only the helper methods that are called."""
        found = {node: module for key in self.lineage(root) for module, node in self.members(key)}
        waiting, attributes, others = list(found), set(), set()
        while waiting:
            for node in waiting:
                for inner in ast.walk(node):
                    attributes.add(getattr(inner, "attr", None))
                    if (key := self.resolve(found[node], inner)) and self.is_versioned(key):
                        others.update(self.lineage(key))
                    elif key and self.definitions[key] not in found:
                        found[self.definitions[key]] = key[0]
                        waiting.append(self.definitions[key])
            called = attributes - OWN_WORK
            helpers = {
                node: module
                for key in others
                for module, node in self.members(key)
                if node not in found and getattr(node, "name", "") in called
            }
            found, waiting = found | helpers, list(helpers)
        return found

    def data_beside(self, module):
        folder = module.rpartition(".")[0].replace(".", "/") + "/"
        texts = [text for path, text in self.files.items() if path.startswith(folder) and not path.endswith(".py")]
        return sorted(" ".join(re.sub(r"(^|\s)-- .*", "", text).split()) for text in texts)

    def hash(self, node, module):
        if node not in self.hashes:
            reads_files = any(getattr(inner, "id", None) == "__file__" for inner in ast.walk(node))
            self.hashes[node] = digest([normalised_ast(node), self.data_beside(module) if reads_files else None])
        return self.hashes[node]

    def entries(self):
        found = {}
        for key, node in self.definitions.items():
            if isinstance(node, ast.ClassDef) and self.is_versioned(key):
                for member in node.body:
                    if _defined_by(member) == ["version"] and isinstance(member.value, ast.Constant):
                        code = {
                            self.hash(*each) for each in self.reach(key).items() if not isinstance(each[0], ast.Expr)
                        }
                        name = f"{key[0].split('.')[-2]}.{key[1]}"
                        found[name] = {"version": member.value.value, "code": digest(sorted(code))}
        return dict(sorted(found.items()))


def forgotten(locked, today):
    """The classes whose code has moved while their version has not been raised."""
    return [
        name
        for name, entry in today.items()
        if name in locked and entry != locked[name] and entry["version"] <= locked[name]["version"]
    ]


def main(same):
    today = Package(package_files()).entries()
    undeclared = [name for name in forgotten(json.loads(LOCK.read_text()), today) if name.split(".")[1] not in same]
    if undeclared and same != ["all"]:
        sys.exit(
            f"The code behind {', '.join(undeclared)} has changed. Raise the `version` of each whose results can now"
            ' differ, and name the others: make lock SAME="...".'
        )
    lines = ",\n".join(f" {json.dumps(name)}: {json.dumps(entry)}" for name, entry in today.items())
    LOCK.write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main(sys.argv[1:])
