#!/usr/bin/env python3
"""Runs the published loom tests of four crates under loom and under racewatch. See README.md."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
HARNESS = HERE.parent.parent / "harness"


@dataclass(frozen=True)
class Crate:
    """A published crate, its files of tests, and an ordering that it needs."""

    name: str
    version: str
    tests: tuple[str | Path, ...]
    file: str
    strong: str
    weak: str


CRATES = (
    Crate(
        "boxcar",
        "0.2.14",
        ("tests/loom.rs",),
        "src/vec/raw.rs",
        "active.store(true, Ordering::Release)",
        "active.store(true, Ordering::Relaxed)",
    ),
    Crate(
        "concurrent-queue",
        "2.5.0",
        ("tests/loom.rs",),
        "src/bounded.rs",
        "stamp.store(tail + 1, Ordering::Release)",
        "stamp.store(tail + 1, Ordering::Relaxed)",
    ),
    Crate(
        "event-listener",
        "5.4.2",
        ("tests/loom.rs", HERE / "shims/handshake.rs"),
        "src/lib.rs",
        "(inner, new, Ordering::AcqRel,",
        "(inner, new, Ordering::Acquire,",
    ),
    Crate(
        "tokio",
        "1.55.1",
        ("src/sync/tests/loom_oneshot.rs", "src/sync/tests/loom_notify.rs"),
        "src/sync/oneshot.rs",
        "& !TX_TASK_SET,\n                Ordering::AcqRel,",
        "& !TX_TASK_SET,\n                Ordering::Acquire,",
    ),
)
# tokio-test's macros would bring in all of tokio.
ASSERTIONS = """
macro_rules! assert_pending { ($poll:expr) => { assert!($poll.is_pending()) } }
macro_rules! assert_ready { ($poll:expr) => { assert!($poll.is_ready()) } }
"""
# What takes tokio-test's executor, or what tokio keeps to itself.
UNPORTABLE = ("tokio_test::", "crate::")
# What stands for the crate in the names of the tests of shims/missed.rs.
MISSED = "missed"


@dataclass(frozen=True)
class Result:
    """What the models of one test have taken together."""

    schedules: int
    seconds: float
    is_covered: bool
    failure: str

    def cells(self) -> str:
        """Two cells of a table."""
        if self.failure:
            return f"{self.failure} | "
        more = "" if self.is_covered else "> "
        return f"{more}{self.schedules:,} | {more}{1000 * self.seconds:,.1f}"


def write(path: Path, text: str) -> None:
    """Leaves a file that has the text alone, so that cargo does not build again."""
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def manifest(name: str, dependencies: list[str]) -> str:
    """That of a workspace of one package."""
    head = f'[package]\nname = "{name}"\nversion = "0.0.0"\nedition = "2021"\n[workspace]\nexclude = ["crates"]\n'
    return head + "[dependencies]\n" + "\n".join(dependencies) + "\n"


def fetch(work: Path) -> dict[str, Path]:
    """Has cargo download the crates, and says where they are."""
    package = work / "fetch"
    wanted = [f'{crate.name} = "={crate.version}"' for crate in CRATES]
    write(package / "Cargo.toml", manifest("fetch", wanted))
    write(package / "src/lib.rs", "")
    command = ["cargo", "metadata", "--format-version=1"]
    found = json.loads(subprocess.check_output(command, cwd=package))["packages"]
    return {it["name"]: Path(it["manifest_path"]).parent for it in found}


def port(text: str) -> tuple[str, list[str]]:
    """Makes a file of loom tests a module of functions, and names those."""
    text = re.sub(r"(?m)^(#!\[cfg\(loom\)\]|///.*)\n", "", text)
    text = re.sub(r"use tokio_test::\{assert_\w+, assert_\w+\};", ASSERTIONS, text)
    text = re.sub(r"\bcrate::(sync|pin)\b", r"tokio::\1", text)
    items = re.split(r"(?m)^(?=#\[test\]$)", text)
    kept = [it for it in items if not any(part in it for part in UNPORTABLE)]
    text = re.sub(r"\bloom::", "crate::shim::", "".join(kept))
    return text.replace("#[test]\nfn", "pub fn"), re.findall(r"#\[test\]\nfn (\w+)", text)


def copy(crate: Crate, source: Path, target: Path, tool: str, is_weak: bool) -> None:
    """Copies a crate. tokio uses loom only in its own tests, and is made to as a dependency."""
    for file in [source / "Cargo.toml", source / "README.md", *source.glob("src/**/*.*")]:
        name, text = str(file.relative_to(source)), file.read_text()
        if name == crate.file and is_weak:
            if crate.strong not in text:
                sys.exit(f"{crate.name} has no `{crate.strong}`")
            text = text.replace(crate.strong, crate.weak)
        if crate.name == "tokio" and tool == "loom":
            text = text.replace('"cfg(loom)".dev-dependencies.loom', '"cfg(loom)".dependencies.loom')
            text = text.replace('    "checkpoint",\n', "")
            if name != "src/sync/watch.rs":
                text = re.sub(r"all\((test, loom|loom, test)\)", "loom", text)
        write(target / name, text)


def build(work: Path, sources: dict[str, Path], tool: str, is_weak: bool, profile: str) -> Path:
    """Makes one program of all the tests."""
    package = work / tool
    own = 'loom = { version = "=0.7.3", features = ["futures"] }'
    dependencies = ['waker-fn = "1"', own if tool == "loom" else f'racewatch.path = "{HARNESS}"']
    modules, tests, files = [], [], [(MISSED, HERE / "shims/missed.rs")]
    for crate in CRATES:
        copy(crate, sources[crate.name], package / "crates" / crate.name, tool, is_weak)
        features = ["sync"] if crate.name == "tokio" else ["loom"] if tool == "loom" else []
        dependencies.append(f'{crate.name} = {{ path = "crates/{crate.name}", features = {features} }}')
        files += [(crate.name, sources[crate.name] / file) for file in crate.tests]
    for owner, file in files:
        module = f"{owner}_{file.stem}".replace("-", "_")
        text, names = port(file.read_text())
        write(package / f"src/{module}.rs", text)
        modules.append(f"mod {module};")
        tests += [f'("{owner} {name}", {module}::{name})' for name in names]
    listed = f"const TESTS: &[(&str, fn())] = &[{', '.join(tests)}];"
    write(package / "src/ported.rs", "\n".join([*modules, listed]))
    write(package / "src/main.rs", (HERE / "shims/main.rs").read_text())
    write(package / "src/shim.rs", (HERE / f"shims/{tool}.rs").read_text())
    write(package / "Cargo.toml", manifest("ports", dependencies))

    cargo = ["cargo"] if tool == "loom" else ["cargo", "racewatch"]
    flags = {"RUSTFLAGS": "--cfg loom"} if tool == "loom" else {}
    command = [*cargo, "build", "--profile", profile, "--message-format=json-render-diagnostics"]
    lines = subprocess.check_output(command, cwd=package, env=os.environ | flags).splitlines()
    built = [json.loads(line).get("executable") for line in lines if line.startswith(b"{")]
    program = work / f"{tool}-{'weak' if is_weak else 'published'}-{profile}"
    shutil.copy([it for it in built if it][-1], program)
    return program


def run(program: Path, test: str, settings: dict[str, str]) -> Result:
    """Runs one test in a process of its own."""
    env = os.environ | settings | {"RUST_BACKTRACE": "0"}
    done = subprocess.run([program, test], env=env, capture_output=True, text=True, check=False)
    models = [line.split() for line in done.stdout.splitlines() if line.startswith("model ")]
    found = re.search(r"racewatch found (.*)\n.*in (schedule \d+)", done.stderr)
    return Result(
        sum(int(model[1]) for model in models),
        sum(float(model[2]) for model in models),
        all(model[3] == "true" for model in models),
        "" if done.returncode == 0 else " in ".join(found.groups()) if found else "fails",
    )


def total(results: Sequence[Result]) -> Result:
    """What several tests have taken together."""
    return Result(
        sum(it.schedules for it in results),
        sum(it.seconds for it in results),
        all(it.is_covered for it in results),
        next((it.failure for it in results if it.failure), ""),
    )


def table(programs: dict[str, Path], tests: list[str], settings: dict[str, str]) -> None:
    """Prints a row for each test. Those that have only one schedule share one."""

    def show(title: str, results: Sequence[Result]) -> None:
        print(f"| {title} | " + " | ".join(it.cells() for it in results) + " |", flush=True)

    print("| test | " + " | ".join(f"{tool} | ms" for tool in programs) + " |")
    print("|---|" + "--:|--:|" * len(programs))
    trivial, covered = [], []
    for test in tests:
        row = [run(program, test, settings) for program in programs.values()]
        if all(it.is_covered and not it.failure for it in row):
            covered.append(row)
        if all(it.schedules == 1 and not it.failure for it in row) and not test.startswith(MISSED):
            trivial.append(row)
        else:
            show("{} `{}`".format(*test.split()), row)
    for title, rows in ((f"{len(trivial)} tests of one thread", trivial), ("all that both cover", covered)):
        if rows:
            show(title, [total(column) for column in zip(*rows)])


def bounds(text: str) -> list[str]:
    """Those of `--preemptions`."""
    return [it if it == "none" else str(int(it)) for it in text.split(",")]


def main() -> None:
    """Prints a table for each bound."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for the tests")
    parser.add_argument("--weaken", action="store_true", help="weaken an ordering in each crate")
    parser.add_argument("--missed", action="store_true", help="run the tests whose failures loom misses")
    parser.add_argument("--preemptions", type=bounds, default="none,2", help="the bounds, with commas")
    parser.add_argument("--no-rare-choices", action="store_true", help="for racewatch")
    parser.add_argument("--seconds", default="4", help="the most for one model")
    parser.add_argument("--profile", default="release")
    parser.add_argument("--tools", nargs="+", default=["loom", "racewatch"])
    parser.add_argument("--work", type=Path, default=HERE / "target")
    options = parser.parse_args()
    work = options.work.resolve()
    sources = fetch(work)
    programs = {it: build(work, sources, it, options.weaken, options.profile) for it in options.tools}
    tests = subprocess.check_output([programs[options.tools[0]]], text=True).splitlines()
    tests = [it for it in tests if re.search(options.filter, it) and it.startswith(MISSED) == options.missed]
    for bound in options.preemptions:
        print("\nWith no bound:\n" if bound == "none" else f"\nUp to {bound} preemptions:\n")
        settings = {
            "PREEMPTIONS": bound,
            "SECONDS_LIMIT": options.seconds,
            "NO_RARE_CHOICES": str(int(options.no_rare_choices)),
        }
        table(programs, tests, settings)


if __name__ == "__main__":
    main()
