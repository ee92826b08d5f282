"""Runs `bench`, `pictures` or a command of the command line, from the checkout."""

import importlib
import sys

import checkout

# The benchmark checks its answers with the tests' oracles and builds their scenes.
sys.path.append(str(checkout.ROOT / "tests"))

with checkout.enabled():
    if sys.argv[1] in {"bench", "pictures"}:
        status = importlib.import_module(sys.argv[1]).main(sys.argv[2:])
    else:
        status = importlib.import_module("shield_cast.cli").run("shield-cast", sys.argv[1:])
sys.exit(status)
