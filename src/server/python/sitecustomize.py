"""Shakedown's way into a Python server. It is found through PYTHONPATH when the interpreter starts."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

from shakedown_environment import FOLDER


def run_displaced_module() -> None:
    """The installation may have a `sitecustomize` of its own."""
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    spec = PathFinder.find_spec(__name__)
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


template = os.environ.get("SHAKEDOWN_TEMPLATE")
installers = []
if template:
    import shakedown_template

    installers.append(shakedown_template.install)
if port := os.environ.get("SHAKEDOWN_STAND_IN"):
    import shakedown_network

    shakedown_network.install(int(port))
if template != "plain" and not os.path.exists(os.path.join(FOLDER, "seal")):
    import shakedown_loading

    installers.append(shakedown_loading.install)

run_displaced_module()
for install in installers:
    install()
