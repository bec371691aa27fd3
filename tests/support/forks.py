"""Processes that start in a moment, forked from a server that has done the slow imports."""

import io
import multiprocessing
import os
import resource
import signal
import sys

from dubito_app.cli.main import main

_PRELOADED = (
    "tests.support.kills",
    "tests.support.fuzzing",
    "tests.support.team",
    "alembic.command",
    "torch._dynamo",
    "dubito.learning.tasks.segment.task",
)


def start(target, *arguments):
    """`target` takes a function to report with, last. Returns its process, and the pipe's end."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(list(_PRELOADED))
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=target, args=(*arguments, theirs.send))
    process.start()
    theirs.close()
    return process, ours


def heard(pipe):
    """All that is left to read, once the process ends."""
    said = []
    try:
        while True:
            said.append(pipe.recv())
    except EOFError:
        return said


def with_files_capped(words, most_bytes, say):
    """Runs a command for which no file can grow past a size, as on a full disk."""
    os.environ["DUBITO_HOME"] = str(words[1].parent / "home")
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
    sys.argv, sys.stderr, sys.stdout = ["dubito", *map(str, words)], io.StringIO(), None
    try:
        main()
    except SystemExit as end:
        say((end.code, sys.stderr.getvalue()))
