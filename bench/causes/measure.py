#!/usr/bin/env python3
"""Weakens the orderings of published libraries, and counts how often a report names the weakened one."""

import argparse
import json
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
# Each with its version and cargo's arguments.
CRATES = {
    "concurrent-queue": ("2.5.0", []),
    "crossbeam-queue": ("0.3.12", []),
    "rtrb": ("0.4.1", []),
    "spin": ("0.12.3", ["--lib"]),
}
CXX = "moodycamel"
# The search finds true races at these orderings of it, and `mutate` needs tests that pass.
MENDS = [
    (r"(elementsCompletelyDequeued\.fetch_add\(\w+, std::memory_order_)release", "acq_rel"),
    (r"(freeListHead\.compare_exchange_strong\(head, next, \S+ std::memory_order_)relaxed", "acquire"),
]
# A call names an ordering that is one of its arguments, on its own line or so many below it.
ARGUMENT_LINES = 5

Mutant = dict[str, Any]


def run(command: list[str], folder: Path, check: bool = False) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if check and done.returncode:
        sys.exit(f"{shlex.join(command)} failed:\n{done.stderr[-3000:]}")
    return done


def fetch_crate(name: str, folder: Path) -> None:
    (folder / "src").mkdir(parents=True)
    (folder / "src/lib.rs").touch()
    manifest = f'[package]\nname = "fetch"\n[workspace]\n[dependencies]\n{name} = "={CRATES[name][0]}"\n'
    (folder / "Cargo.toml").write_text(manifest)
    packages = json.loads(run(["cargo", "metadata", "--format-version=1"], folder, True).stdout)["packages"]
    source = next(Path(it["manifest_path"]).parent for it in packages if it["name"] == name)
    shutil.rmtree(folder)
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("benches", "Cargo.lock"))
    # The stress tests take the sizes that they have for Miri, so that each gets many schedules.
    for test in folder.glob("tests/*.rs"):
        test.write_text(test.read_text().replace("cfg!(miri)", "true"))
    # Only its benchmarks need these, which take minutes to build.
    unused = r"(?ms)^(\[dev-dependencies\.criterion\]|\[\[bench\]\]).*?(?=^\[|\Z)"
    manifest = re.sub(unused, "", (folder / "Cargo.toml").read_text())
    (folder / "Cargo.toml").write_text(manifest + "\n[workspace]\n")


def prepare(name: str, folder: Path) -> tuple[list[str], list[str]]:
    """Gives the words before the subcommand, and the last ones."""
    if name in CRATES:
        if not folder.exists():
            fetch_crate(name, folder)
        return ["cargo", "racewatch"], CRATES[name][1] or ["--tests"]
    if not folder.exists():
        folder.mkdir(parents=True)
        run(["apt-get", "download", "libconcurrentqueue-dev"], folder, True)
        run(["dpkg", "--extract", str(next(folder.glob("*.deb"))), "package"], folder, True)
        header = next(folder.glob("package/**/concurrentqueue.h")).read_text()
        for weak, order in MENDS:
            header = re.sub(weak, rf"\1{order}", header)
        (folder / "concurrentqueue.h").write_text(header)
    run(["racewatch", "c++", "-g", "-pthread", "-I.", str(HERE / "queue.cpp"), "-o", "queue"], folder, True)
    return ["racewatch"], ["--", "./queue"]


def judge(mutant: Mutant, command: list[str], folder: Path) -> str:
    """Runs a command that may fail, and says what its first report has named."""
    report = folder / "report.json"
    at = command.index("--reorder")
    run(command[:at] + ["--json", str(report)] + command[at:], folder)
    findings = json.loads(report.read_text())["findings"]
    if not findings:
        return "no report"
    why = findings[0]["why"]
    proved = [it for line in why if " passes if " in line for it in re.findall(r" at (\S+):(\d+):\d+ is", line)]
    traced = [it for line in why for it in re.findall(r" at (\S+):(\d+):\d+ is \w+, and must", line)]
    edited = [(it["frame"]["file"], it["frame"]["line"]) for it in findings[0]["edits"]]
    named = proved or edited or traced
    reach = 0 if proved or edited else ARGUMENT_LINES
    name = Path(mutant["file"]).name
    right = [Path(file).name == name and 0 <= mutant["line"] - int(line) <= reach for file, line in named]
    places = {"none": not named, "only": all(right), "first": any(right[:1]), "later": any(right), "wrong": True}
    verdict = next(word for word, holds in places.items() if holds)
    if verdict not in ("only", "first"):
        print(f"  {verdict}: {shlex.join(command)}", *why, sep="\n    ", file=sys.stderr)
    return verdict


def count_causes(name: str, mutants: list[Mutant], folder: Path) -> None:
    searched: Counter[str] = Counter()
    plain: Counter[str] = Counter()
    caught = [it for it in mutants if it["verdict"] == "caught" and it["token"]]
    for mutant in caught:
        command = shlex.split(mutant["command"])
        at = command.index("--replay")
        before, after = command[:at], command[at + 2:] + ([mutant["test"], "--", "--exact"] if name in CRATES else [])
        searched[judge(mutant, before + ["--explore=200", "--time-limit=20s"] + after, folder)] += 1
        plain[judge(mutant, before + ["--halt-on-error"] + after, folder)] += 1
    print(f"{name}: {len(mutants)} mutants, {len(caught)} caught; searched {dict(searched)}; plain {dict(plain)}")


def compare_with_edits(mutants: list[Mutant], search: list[str], folder: Path) -> None:
    """Makes each mutant in the source, and searches all tests with it."""
    started, agreed = time.monotonic(), 0
    tried = [it for it in mutants if it["verdict"] != "not-tried"]
    for mutant in tried:
        file = folder / mutant["file"]
        original = file.read_bytes()
        lines = original.splitlines(keepends=True)
        line, column = lines[mutant["line"] - 1], mutant["column"] - 1
        edited = line[:column] + mutant["to"].encode() + line[column + len(mutant["from"]):]
        lines[mutant["line"] - 1] = b"\n" if mutant["to"] == "nothing" else edited
        try:
            file.write_bytes(b"".join(lines))
            status = run(search, folder).returncode
        finally:
            file.write_bytes(original)
        if status in (0, 66) and (status == 66) == (mutant["verdict"] == "caught"):
            agreed += 1
        else:
            print(f"  {mutant['file']}:{mutant['line']} is {mutant['verdict']}, and edited gives {status}")
    print(f"editing agrees on {agreed} of {len(tried)}, in {time.monotonic() - started:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `mutate`.")
    parser.add_argument("library", choices=[*CRATES, CXX])
    parser.add_argument("--folder", type=Path, default=HERE / "target", help="for sources and builds")
    parser.add_argument("--again", action="store_true", help="keep the mutants of the last run")
    parser.add_argument("--edit", action="store_true", help="compare the verdicts with those of editing a crate")
    arguments, flags = parser.parse_known_args()
    folder = arguments.folder.resolve() / arguments.library
    first, last = prepare(arguments.library, folder)
    if not arguments.again:
        started = time.monotonic()
        done = run([*first, "mutate", "--json", "mutants.json", *flags, *last], folder)
        if done.returncode not in (0, 2, 3):
            sys.exit(done.stderr[-3000:])
        print(f"mutate took {time.monotonic() - started:.0f} s")
    mutants = json.loads((folder / "mutants.json").read_text())["mutants"]
    if arguments.edit:
        given = [flag for flag in flags if flag.startswith(("--explore=", "--time-limit="))]
        compare_with_edits(mutants, [*first, "test", "--explore=100", "--time-limit=5s", *given, *last], folder)
    else:
        count_causes(arguments.library, mutants, folder)


if __name__ == "__main__":
    main()
