"""What the benchmark scripts share: the allocators on the command line, and running under one."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

BINARIES = Path(__file__).resolve().parent.parent / "build/bench/bin"
GNU_TIME = ["/usr/bin/time", "-f", "%M"]


class Run(NamedTuple):
    seconds: float
    peak_mib: float
    output: bytes


class Allocator(NamedTuple):
    name: str
    library: str  # empty for glibc
    wrapper: tuple[str, ...] = ()  # a command that runs the program, without the library itself

    def preloading(self, command: list[str]) -> list[str]:
        return [*self.wrapper, "env", f"LD_PRELOAD={self.library}", *command]

    def run(self, command: list[str], stdin: bytes = b"") -> Run:
        """Runs the command to its end. GNU time keeps this script's own RSS out of the peak."""
        start = time.perf_counter()
        done = subprocess.run(GNU_TIME + self.preloading(command), input=stdin, capture_output=True)
        seconds = time.perf_counter() - start
        errors = done.stderr.decode(errors="replace")
        # The loader only warns of a library that it cannot use, and runs on with glibc.
        if done.returncode or "cannot be preloaded" in errors:
            sys.exit(f"{' '.join(command)[:200]} failed under {self.name}:\n{errors}")
        return Run(seconds, int(errors.split()[-1]) / 1024, done.stdout)


def parse_allocator(argument: str) -> Allocator:
    name, equals, library = argument.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"'{argument}' is not NAME=LIBRARY")
    if not library:
        return Allocator(name, "")
    symbols = subprocess.run(["nm", "-Dj", "--defined-only", library], capture_output=True)
    if symbols.returncode:
        raise argparse.ArgumentTypeError(symbols.stderr.decode(errors="replace").strip())
    if b"malloc" not in (symbol.split(b"@")[0] for symbol in symbols.stdout.split()):
        raise argparse.ArgumentTypeError(f"{library} exports no malloc, so glibc's would run")
    return Allocator(name, os.path.abspath(library))


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def new_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "allocators",
        nargs="+",
        type=parse_allocator,
        metavar="NAME=LIBRARY",
        help="a library to preload; with nothing after the =, glibc's malloc",
    )
    return parser


def add_only(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", metavar="ROW,ROW", help="run just these rows")


def select(names: Iterable[str], only: str | None) -> list[str]:
    known = list(names)
    chosen = only.split(",") if only else known
    for name in chosen:
        if name not in known:
            sys.exit(f"no row is named '{name}'; there are: {', '.join(known)}")
    return chosen


def binary(name: str) -> str:
    path = BINARIES / f"malloc_{name}"
    if not path.exists():
        sys.exit(f"{path} is missing: run `make bench-build`")
    return str(path)


def list_rows(program: str) -> list[str]:
    return subprocess.check_output([program], text=True).split()


def print_row(label: str, cells: Iterable[str], width: int = 15, label_width: int = 20) -> None:
    print(label.ljust(label_width), *(cell.rjust(width) for cell in cells), flush=True)


def save_json(path: Path | None, results: object) -> None:
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(results, indent=1) + "\n")
