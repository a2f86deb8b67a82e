"""Runs reference code in PyTorch, in a process of its own, since it may need another Python."""

import atexit
import functools
import importlib.util
import inspect
import os
import pickle
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

STATE = Path(__file__).parents[1] / ".dev"

SERVER = """
import pickle, sys, traceback
import numpy as np, torch
torch.set_num_threads(1)
requests, replies, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
while requests.peek(1):
    source, name, args = pickle.load(requests)
    try:
        names = {"np": np}
        exec(source, names)
        reply = True, names[name](torch, *args)
    except Exception:
        reply = False, traceback.format_exc()
    pickle.dump(reply, replies)
    replies.flush()
"""


def interpreter():
    if chosen := os.environ.get("REFLUENT_TORCH_PYTHON"):
        return chosen
    if importlib.util.find_spec("torch"):
        return sys.executable
    finished = (stamp.parent for n in ("torch", "peers") for stamp in STATE.glob(f"{n}/*stamp*"))
    return next((folder / "bin/python" for folder in finished), None)


@functools.cache
def server():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen([interpreter(), "-I", "-c", SERVER], **pipes)
    atexit.register(process.communicate)
    return process


def in_pytorch(function, *args):
    """`function(torch, *args)`. It sees no globals but `np`, and takes and gives plain data."""
    if not interpreter():
        pytest.skip("PyTorch is not installed; run `./dev torch`, or set REFLUENT_TORCH_PYTHON")
    process, source = server(), textwrap.dedent(inspect.getsource(function))
    pickle.dump((source, function.__name__, args), process.stdin)
    process.stdin.flush()
    succeeded, reply = pickle.load(process.stdout)
    assert succeeded, reply
    return reply
