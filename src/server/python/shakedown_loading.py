"""Has the server's own files instrumented as they are loaded. Their bytecode cache is not touched."""

from __future__ import annotations

import gc
import os
import runpy
import sys
from collections.abc import Callable
from functools import partial
from importlib.machinery import SourceFileLoader
from types import CodeType, FrameType, TracebackType
from typing import Any

import shakedown_activities
import shakedown_heap
from shakedown_instrument import instrumented
from shakedown_log import write
from shakedown_ownership import Ownership

ownership = Ownership()
# A file that is loaded again and again must not use up the flags.
compiled: dict[str, tuple[bytes, CodeType]] = {}


def own_code(loader: SourceFileLoader) -> CodeType | None:
    """Nothing if the file is to be loaded as usual, which also reports what is wrong with it."""
    was_collecting = gc.isenabled()
    try:
        path = loader.path
        if not ownership.is_own(path):
            return None
        source = loader.get_data(path)
        if path not in compiled or compiled[path][0] != source:
            # A tree is many objects and no garbage.
            gc.disable()
            to_code = partial(loader.source_to_code, path=path)
            code = instrumented(source, path, to_code, ownership.cache)
            compiled[path] = source, code
        return compiled[path][1]
    except Exception:  # noqa: BLE001
        return None
    finally:
        if was_collecting:
            gc.enable()


class GetCode:
    """Stands for `SourceFileLoader.get_code`. A wrapper would show in a failed import's traceback."""

    def __init__(self) -> None:
        self.usual: Any = SourceFileLoader.get_code

    def __get__(self, loader: SourceFileLoader | None, kind: type | None = None) -> object:
        code = loader and own_code(loader)
        return (lambda fullname: code) if code else self.usual.__get__(loader, kind)


def compile_for_runpy(source: bytes, path: str, *rest: Any, **named: Any) -> object:
    """`runpy.run_path` uses no loader."""
    return own_code(SourceFileLoader("", path)) or compile(source, path, *rest, **named)


def await_script(frame: FrameType, event: str, _: object) -> None:
    """The interpreter compiles a script itself. Before its first line, ours is run in its place.

    An audit hook would see the script too, but could never be removed.
    """
    if event != "call" or frame.f_globals.get("__name__") != "__main__":
        return
    sys.setprofile(None)
    is_script = frame.f_back is None and os.path.isfile(frame.f_code.co_filename)
    code = is_script and own_code(SourceFileLoader("__main__", frame.f_code.co_filename))
    if not code:
        return
    try:
        sys.call_tracing(exec, (code, frame.f_globals))
    except SystemExit:
        raise
    except BaseException as error:
        report_from(error.__traceback__ and error.__traceback__.tb_next)
        raise
    raise SystemExit


def report_from(start: TracebackType | None) -> None:
    """Has the exception that ends the process shown without the frames before `start`."""
    usual: Callable[..., object] = sys.excepthook

    def report(kind: type[BaseException], error: BaseException, _: object) -> None:
        sys.excepthook, sys.last_traceback = usual, start
        usual(kind, error.with_traceback(start), start)

    sys.excepthook = report


def install() -> None:
    write("probe", "python")
    shakedown_activities.install()
    shakedown_heap.install()
    SourceFileLoader.get_code = GetCode()  # type: ignore[method-assign,assignment]
    vars(runpy)["compile"] = compile_for_runpy
    if getattr(sys, "argv", [""])[0] not in ("", "-", "-c", "-m"):
        sys.setprofile(await_script)
