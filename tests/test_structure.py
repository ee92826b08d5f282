"""The source keeps to the layout and the habits in docs/architecture.md."""

import ast
import graphlib
import inspect

from checkout import ROOT
from shield_cast import api

LAYERS = ["errors", "solvers", "scene", "api", "demo", "operators", "cli", "ui"]
SCENE_FOLDERS = ["common", "raycast", "rigs", "shields", "fight", "versioning", "export"]
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_text())
    for layer in LAYERS
    for path in [*ROOT.glob(f"{layer}.py"), *ROOT.glob(f"{layer}/**/*.py")]
}


def layer_of(module):
    return next(n for n, name in enumerate(LAYERS) if f"{module}.".startswith(f"{name}."))


def nodes(kind):
    found = [(m, n) for m, tree in SOURCES.items() for n in ast.walk(tree) if isinstance(n, kind)]
    assert found
    return found


def imports():
    for module, node in nodes(ast.ImportFrom):
        base = [*module.split(".")[: -node.level], *filter(None, [node.module])]
        for name in node.names if node.level else ():
            inner = ".".join([*base, name.name])
            yield module, inner if inner in SOURCES else ".".join(base)


def test_imports_point_one_way():
    for module, imported in imports():
        assert layer_of(imported) <= layer_of(module), f"{module} imports {imported}"


def test_no_modules_import_each_other():
    sorter = graphlib.TopologicalSorter()
    for module, imported in imports():
        sorter.add(module, imported)
    assert set(sorter.static_order()) >= {"api", "errors"}


def test_each_folder_of_scene_builds_only_on_those_before_it():
    assert [path.name for path in ROOT.glob("scene/*.py")] == ["__init__.py"]
    assert {path.parent.name for path in ROOT.glob("scene/*/__init__.py")} == set(SCENE_FOLDERS)
    for module, imported in imports():
        if module.startswith("scene.") and imported.startswith("scene."):
            own, other = (SCENE_FOLDERS.index(name.split(".")[1]) for name in (module, imported))
            assert other <= own, f"{module} imports {imported}"


def test_messages_are_whole_sentences_that_a_translator_can_find():
    for module, node in nodes(ast.Call):
        name = ast.unparse(node.func)
        texts = [keyword.value for keyword in node.keywords if keyword.arg == "text"]
        if name in {"n_", "rpt_", "iface_"}:
            texts += node.args
        assert not any(isinstance(text, ast.JoinedStr) for text in texts), module
        if name == "ShieldCastError":
            assert ast.unparse(node.args[0]).startswith("n_("), module


def test_help_shows_the_public_name_and_a_description_that_someone_wrote():
    for name in api.__all__:
        thing = getattr(api, name)
        assert thing.__name__ == name
        # A dataclass or a named tuple with no docstring is given its own signature as one.
        assert thing.__doc__ and not thing.__doc__.startswith(f"{name}("), name
    assert inspect.signature(api.bake).return_annotation is api.Baked
