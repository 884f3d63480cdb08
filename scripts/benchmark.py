#!/usr/bin/env python3
"""Times silmill through its command line, beside the `sil-opt` on PATH, and prints Markdown.

    scripts/benchmark.py SILMILL FOLDER [race] [startup] [corpus]

FOLDER keeps the inputs between runs: the toolchain's own standard library, as `.sib` for `sil-opt`
and as the `.sil` that `sil-opt` prints from it. With no section named, all three run.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

STAGE_FLAGS = {"raw": ["-emit-sibgen"], "ossa": ["-emit-sib", "-Onone", "-sil-stop-optzns-before-lowering-ownership"]}
PEER_PASSES = {
    "raw": "-allocbox-to-stack",
    "ossa": "-opt-mode=speed -compute-side-effects -destroy-addr-hoisting -temp-rvalue-opt -copy-propagation"
    " -semantic-arc-opts",
}
OUR_PASSES = {"raw": "box-to-stack", "ossa": "destroy-hoisting,temp-rvalue,copy-propagation,semantic-arc"}
SAMPLE = Path(__file__).resolve().parent.parent / "datasets/sample/graph-6.2/Graph.ossa.sil"
CORPUS_BYTES = 5_000_000_000
TINY_FILES = 2000


@dataclass(order=True)
class Cost:
    seconds: float
    peak_mib: float

    def __str__(self) -> str:
        return f"{self.seconds * 1000:,.1f} ms, {self.peak_mib:,.0f} MiB"


def cost(*command: str | Path, repeats: int = 9) -> Cost:
    """The wall time and peak memory of the fastest of several runs."""
    costs = []
    for _ in range(repeats):
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        costs.append(
            Cost(time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
        )
        if status:
            sys.exit(f"failed: {shlex.join(map(str, command))}")
    return min(costs)


def library_command() -> list[str]:
    info = json.loads(subprocess.check_output(["swiftc", "-print-target-info"]))
    interface = min(Path(info["paths"]["runtimeResourcePath"]).glob("*/Swift.swiftmodule/*[!e].swiftinterface"))
    flags = re.findall(r"^// swift-module-flags: (.*)", interface.read_text(), re.M)[0]
    return ["swift-frontend", str(interface), *(flag for flag in shlex.split(flags) if flag not in ("-O", "-static"))]


def inputs(folder: Path, stage: str) -> tuple[Path, Path]:
    sib, sil = folder / f"Swift.{stage}.sib", folder / f"Swift.{stage}.sil"
    if not sib.exists():
        subprocess.run([*library_command(), "-suppress-warnings", *STAGE_FLAGS[stage], "-o", sib], check=True)
    if not sil.exists():
        subprocess.run(["sil-opt", sib, "-module-name", "Swift", "-o", sil], check=True)
        if stage == "ossa":  # a .sib does not record its stage
            subprocess.run(["sed", "-i.raw", "1,5s/^sil_stage raw/sil_stage canonical/", sil], check=True)
    return sib, sil


def race(silmill: str, folder: Path, scratch: Path) -> None:
    print("| Command | `sil-opt` | One thread | Ratio | Two threads | Ratio |\n|---|--:|--:|--:|--:|--:|")
    for stage, passes in OUR_PASSES.items():
        sib, sil = inputs(folder, stage)
        peer = cost("sil-opt", sib, "-module-name", "Swift", *PEER_PASSES[stage].split(), "-o", os.devnull, repeats=2)
        commands = {f"`opt`, {stage}": ["opt", str(sil), "-c", "swift-6.2", "--passes", passes, "-o", os.devnull]}
        if stage == "ossa":
            run = ["run", str(sil), "-o", str(scratch / "results")]
            commands["`run`, ossa"] = run
            commands["`run -c aggressive`, ossa"] = [*run, "-c", "aggressive"]
            commands["`run`, ossa, cached"] = [*run, "--cache", str(scratch / "cache")]
        for name, command in commands.items():
            ours = [cost(silmill, *command, "-j", threads) for threads in "12"]
            print(
                f"| {name} | {peer} | "
                + " | ".join(f"{one} | {peer.seconds / one.seconds:.0f}x" for one in ours)
                + " |"
            )


def startup(silmill: str, _: Path, scratch: Path) -> None:
    print(f"| Command on a {SAMPLE.stat().st_size // 1000} kB file | Start to exit |\n|---|--:|")
    for command in (["opt"], ["verify"], ["run", "-o", str(scratch / "results")], ["impact"]):
        print(f"| `{command[0]}` | {cost(silmill, *command, SAMPLE, repeats=50).seconds * 1000:.1f} ms |")


def corpus(silmill: str, folder: Path, scratch: Path) -> None:
    _, large = inputs(folder, "ossa")
    print("| `run` on | One thread | Two threads |\n|---|--:|--:|")
    for name, file, count, threads in (
        (f"{TINY_FILES:,} small files", SAMPLE, TINY_FILES, "12"),
        ("5 GB, in copies of the ossa module", large, -(-CORPUS_BYTES // large.stat().st_size), "2"),
    ):
        root = Path(tempfile.mkdtemp(dir=folder))
        for number in range(count):
            (root / str(number)).mkdir()
            # Hard links, since silmill counts a file that symbolic links lead to only once.
            (os.link if file == large else shutil.copy)(file, root / str(number) / file.name)
        costs = {
            n: cost(silmill, "run", root, "-o", scratch / "results", "-j", n, repeats=len(threads)) for n in threads
        }
        print(f"| {name} | {costs.get('1', '')} | {costs['2']} |")
        shutil.rmtree(root)


def main() -> None:
    sections = {section.__name__: section for section in (race, startup, corpus)}
    if len(sys.argv) < 3 or not set(sys.argv[3:]) <= sections.keys():
        sys.exit(__doc__)
    folder = Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[3:] or sections:
            sections[name](sys.argv[1], folder, Path(scratch))
            print(flush=True)


if __name__ == "__main__":
    main()
