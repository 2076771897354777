"""Test utilities: random trees, subprocesses for the project's commands, and browser checks."""

import io
import os
import random
import subprocess
import sys
import time
import zipfile
from pathlib import Path

from rntn_jax.trees.brackets import parse_forest

ROOT = Path(__file__).parents[1]


def generate_random_tree(rng, n_words):
    """Return a tree of nested tuples: (label, word) or (label, left, right)."""
    label = rng.randrange(-1, 5)
    if n_words == 1:
        return label, f"w{rng.randrange(12)}"
    n_left = rng.randrange(1, n_words)
    return label, generate_random_tree(rng, n_left), generate_random_tree(rng, n_words - n_left)


def generate_random_trees(seed, lengths):
    rng = random.Random(seed)
    return [generate_random_tree(rng, length) for length in lengths]


def format_brackets(tree):
    label, *children = tree
    content = children[0] if len(children) == 1 else " ".join(map(format_brackets, children))
    return f"({label} {content})"


def build_forest(trees):
    return parse_forest(map(format_brackets, trees))


def build_chain_tree(n_words):
    """Return a right-branching tree of `n_words` words, in bracket notation."""
    return "(3 (2 w1) " * (n_words - 1) + "(4 w2)" + ")" * (n_words - 1)


def build_zip_archive(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def start_module(module, *arguments, env=(), **options):
    return subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(ROOT)} | dict(env),
        **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
        encoding="utf-8",
        **options,
    )


def run_module(module, *arguments, stdin="", **options):
    process = start_module(module, *arguments, **options)
    stdout, stderr = process.communicate(stdin, timeout=300)
    assert "Traceback" not in stderr, stderr
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def find_clipped_elements(page):
    """Return the HTML of the elements that overflow the viewport or their content box."""
    return page.evaluate(
        """() => [...document.querySelectorAll("body *")]
          .filter((element) => !element.closest("svg, select, .grid") && element.checkVisibility())
          .filter((element) => element.getBoundingClientRect().right > innerWidth
            || (element.clientWidth && element.scrollWidth > element.clientWidth + 1))
          .map((element) => element.outerHTML.slice(0, 120))"""
    )


def sleep_and_get_pid(item):
    """Return `item` and the process ID after 20 ms. Worker processes can import this function."""
    time.sleep(0.02)
    return item, os.getpid()
