"""Architecture tests: the direction of imports, and the constraints on each layer."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter

from support import ROOT

# Highest layer first. A subpackage may import only from itself and from lower layers.
LAYERS = [
    {"__main__"},
    {"cli"},
    {"api"},
    {"views"},
    {"summaries"},
    {"tuning"},
    {"training"},
    {"inference"},
    {"results"},
    {"files"},
    {"model"},
    {"parser"},
    {"labels"},
    {"runtime"},
    {"core"},
    {"trees", "text", "settings", "fingerprint"},
    {"errors", "__init__", "__version__"},
]
LAYER_INDICES = {subpackage: i for i, layer in enumerate(LAYERS) for subpackage in layer}

# The single exception: the result types' display methods delegate to the lazily loaded `views`.
ALLOWED_UPWARD_IMPORT = "results", "rntn_jax.views"
DISPLAY_METHODS = {"_repr_html_", "to_html", "__rich__"}


def parse_modules(package):
    """Return the syntax tree of each module in `package`, by dotted name."""
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_text("utf-8"))
        for path in (ROOT / package).rglob("*.py")
    }


LIBRARY_MODULES, EXPERIMENT_MODULES = parse_modules("rntn_jax"), parse_modules("experiments")


def iterate_imports(tree):
    """Yield each name that `tree` imports, even in a function. `from a import b` yields "a.b"."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def get_subpackage(dotted_name):
    return dotted_name.split(".")[1]


def is_allowed_import(subpackage, name):
    if not name.startswith("rntn_jax."):
        return not name.startswith("experiments")
    target = get_subpackage(name)
    is_lower_layer = LAYER_INDICES[target] > LAYER_INDICES[subpackage]
    return is_lower_layer or target == subpackage or (subpackage, name) == ALLOWED_UPWARD_IMPORT


def test_modules_import_only_from_lower_layers():
    violations = [
        (module, name)
        for module, tree in LIBRARY_MODULES.items()
        for name in iterate_imports(tree)
        if not is_allowed_import(get_subpackage(module), name)
    ]
    assert violations == []


def test_import_graph_is_acyclic():
    modules = LIBRARY_MODULES | EXPERIMENT_MODULES
    graph = {
        module: {n if n in modules else n.rpartition(".")[0] for n in iterate_imports(tree)}
        for module, tree in modules.items()
    }
    assert set(TopologicalSorter(graph).static_order()) >= set(modules)


def test_results_use_views_only_in_one_line_display_methods():
    functions = [
        node
        for module, tree in LIBRARY_MODULES.items()
        for node in ast.walk(tree)
        if get_subpackage(module) == "results" and isinstance(node, ast.FunctionDef)
    ]
    delegating_functions = [f for f in functions if "views." in ast.unparse(f)]
    assert {function.name for function in delegating_functions} == DISPLAY_METHODS
    for function in delegating_functions:
        (statement,) = function.body[bool(ast.get_docstring(function)) :]
        assert ast.unparse(statement).startswith("return views.render_"), function.name


def test_importing_results_imports_no_renderer():
    script = "import sys, rntn_jax; rntn_jax.Prediction, rntn_jax.Summary; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert not [name for name in modules if name.startswith("rntn_jax.views.")]


def test_the_core_is_pure():
    allowed_imports = {
        "collections",
        "dataclasses",
        "functools",
        "math",
        "typing",
        "jax",
        "jaxtyping",
        "numpy",
        "optax",
        "rntn_jax",
    }
    side_effect_pattern = re.compile(
        r"jax\.(config|default_\w+|\w*devices|process_\w+|sharding)|print\("
    )
    for module, tree in LIBRARY_MODULES.items():
        if get_subpackage(module) == "core":
            assert {name.split(".")[0] for name in iterate_imports(tree)} <= allowed_imports, module
            assert not side_effect_pattern.search(ast.unparse(tree)), module


def test_only_the_cli_contains_flag_names():
    for module, tree in LIBRARY_MODULES.items():
        constants = (n.value for n in ast.walk(tree) if isinstance(n, ast.Constant))
        flags = [s for s in constants if isinstance(s, str) and re.search(r"(^|\s)--[a-z]", s)]
        assert get_subpackage(module) == "cli" or not flags, module


def test_top_level_experiment_modules_are_scripts():
    for module, tree in EXPERIMENT_MODULES.items():
        if module.count(".") == 1 and module != "experiments.__init__":
            assert ast.unparse(tree.body[-1]).startswith("if __name__ =="), module


def test_subpackages_are_attributes_and_views_do_not_import_jax():
    script = "import sys, rntn_jax; rntn_jax.views.render_svg([]); sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0
