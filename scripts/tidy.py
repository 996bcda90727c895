"""Runs clang-tidy on several files at once, and skips those that have passed in the same state.

Usage, from the repository's root: tidy.py CLANG_TIDY BUILD_FOLDER FILE...

A pass is recorded under a hash of the file, its flags, the configuration and the tool's version, and lists the hash
of every header that the file included. Paths are kept relative to the checkout, so checkouts share their records.
"""

from __future__ import annotations

import concurrent.futures
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path.cwd().resolve()
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft" / "tidy"
# Asio 1.22 does not detect Clang 14's coroutines by itself. Compiler warnings are left to the build.
EXTRA_FLAGS = ["-DASIO_HAS_CO_AWAIT", "-DASIO_HAS_STD_COROUTINE", "-w"]
INCLUDED_HEADER = re.compile(r"^\.+ (.+)\n", re.MULTILINE)


def portable(text: str) -> str:
    return text.replace(f"{ROOT}/", "")


@functools.cache
def content_hash(path: str) -> str:
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except OSError:
        return "unreadable"


def parsing_flags(command: str) -> list[str]:
    """The flags of a compiler command that decide how the source reads."""
    words = iter(shlex.split(command))
    flags = []
    for word in words:
        if word in ("-isystem", "-include"):
            flags.append(word + next(words))
        elif word.startswith(("-I", "-D", "-U", "-std=", "-m")) and not word.startswith("-mstringop"):
            flags.append(word)
    return flags


def read_flags(build: Path) -> dict[Path, list[str]]:
    entries = json.loads((build / "compile_commands.json").read_text())
    return {Path(entry["file"]).resolve(): parsing_flags(entry["command"]) for entry in entries}


def configuration(source: Path) -> list[str]:
    folders = [folder for folder in source.parents if folder.is_relative_to(ROOT)]
    return [content_hash(str(folder / ".clang-tidy")) for folder in folders]


def has_passed(record: Path) -> bool:
    try:
        headers = json.loads(record.read_text())
    except (OSError, ValueError):
        return False
    return all(content_hash(path) == digest for path, digest in headers.items())


def check(tool: str, source: Path, flags: list[str], version: str) -> str | None:
    """Returns clang-tidy's complaints, if it has any."""
    state = [version, content_hash(__file__), str(source), content_hash(str(source)), *configuration(source), *flags]
    record = CACHE / hashlib.sha256(portable("\0".join(state)).encode()).hexdigest()
    if has_passed(record):
        return None

    command = [tool, "--quiet", str(source), "--", *flags, *EXTRA_FLAGS, "-H"]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode != 0:
        return result.stdout + INCLUDED_HEADER.sub("", result.stderr)

    headers = {portable(os.path.realpath(path)) for path in INCLUDED_HEADER.findall(result.stderr)}
    with tempfile.NamedTemporaryFile("w", dir=CACHE, delete=False) as draft:
        json.dump({path: content_hash(path) for path in headers}, draft)
    os.replace(draft.name, record)
    return None


def main(tool: str, build: str, *files: str) -> int:
    CACHE.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([tool, "--version"], text=True).split("Host CPU")[0]
    flags = read_flags(Path(build))
    # A file that this build leaves out, such as a fuzzer, is read with every include folder that the build knows.
    fallback = sorted({flag for each in flags.values() for flag in each if flag.startswith(("-I", "-isystem", "-std"))})
    sources = [Path(file).resolve() for file in files]

    failed = 0
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for complaints in pool.map(lambda source: check(tool, source, flags.get(source, fallback), version), sources):
            if complaints is not None:
                failed += 1
                print(complaints, end="", flush=True)
    print(f"clang-tidy: {len(sources) - failed} of {len(sources)} files passed")
    return 1 if failed else 0


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))
