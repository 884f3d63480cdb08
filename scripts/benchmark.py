#!/usr/bin/env python3
"""Times silmill through its command line, beside the `sil-opt` on PATH, and prints Markdown.

    scripts/benchmark.py SILMILL FOLDER [race] [startup] [commands] [dumps] [corpus] [growth]

FOLDER keeps the inputs between runs: the toolchain's own standard library, as `.sib` for `sil-opt`
and as the `.sil` that `sil-opt` prints from it. With no section named, all run.

    race      `opt` and `run` against `sil-opt`; once FOLDER is filled, only this needs Swift
    startup   every command on a tiny file
    commands  every command on the standard library, compressed input, and a busy year's dashboard
    dumps     each config and the cache, on FOLDER/dumps if you put some there, else on the library
    corpus    many small files, and 5 GB of large ones
    growth    what ten times the input costs each pass; it builds benches/scaling
"""

import filecmp
import json
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

STAGE_FLAGS = {"raw": ["-emit-sibgen"], "ossa": ["-emit-sib", "-Onone", "-sil-stop-optzns-before-lowering-ownership"]}
PEER_PASSES = {
    "raw": "-allocbox-to-stack",
    "ossa": "-opt-mode=speed -compute-side-effects -destroy-addr-hoisting -temp-rvalue-opt -copy-propagation"
    " -semantic-arc-opts",
}
OUR_PASSES = {"raw": "box-to-stack", "ossa": "destroy-hoisting,temp-rvalue,copy-propagation,semantic-arc"}
ROOT = Path(__file__).resolve().parent.parent
SAMPLE = ROOT / "datasets/sample/graph-6.2/Graph.ossa.sil"
CORPUS_BYTES = 5_000_000_000
TINY_FILES = 2000
RACE_ROUNDS = 5
FRAME_BYTES = 4 << 20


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
        with tempfile.TemporaryFile("w+") as errors:
            start = time.perf_counter()
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            errors.seek(0)
            if status:
                sys.exit(f"{errors.read()}failed: {shlex.join(map(str, command))}")
        costs.append(Cost(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)))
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


def pack_as_dump(sil: Path, folder: Path) -> Path:
    """`sil` in frames that state their size, as `silmill dump` writes it."""
    packed = folder / f"{sil.name}.zst"
    folder.mkdir(parents=True, exist_ok=True)
    with sil.open("rb") as text, packed.open("wb") as out:
        while frame := text.read(FRAME_BYTES):
            command = ["zstd", "-9", "--no-check", f"--stream-size={len(frame)}"]
            subprocess.run(command, input=frame, stdout=out, check=True)
    return packed


def thread_cells(*command: str | Path, repeats: int) -> str:
    rounds = [[cost(*command, "-j", threads, repeats=1) for threads in "12"] for _ in range(repeats)]
    one, two = map(min, zip(*rounds, strict=True))
    return f"{one} | {two} | {one.seconds / two.seconds:.2f}x"


def race(silmill: str, folder: Path, scratch: Path) -> None:
    print("| Command | `sil-opt` | One thread | Ratio | Two threads | Ratio | Speed-up |\n|---" + "|--:" * 6 + "|")
    for stage, passes in OUR_PASSES.items():
        sib, sil = inputs(folder, stage)
        peer_command = ["sil-opt", str(sib), "-module-name", "Swift", *PEER_PASSES[stage].split(), "-o", os.devnull]
        commands = {f"`opt`, {stage}": ["opt", str(sil), "-c", "swift-6.2", "--passes", passes, "-o", os.devnull]}
        if stage == "ossa":
            commands["`run`, ossa"] = ["run", str(sil), "-o", str(scratch / "results")]
        ours = [[silmill, *command, "-j", threads] for command in commands.values() for threads in "12"]
        # They take turns, so that a busy spell of the machine does not fall on one alone.
        rounds = [[cost(*peer_command, repeats=1), *(cost(*it, repeats=5) for it in ours)] for _ in range(RACE_ROUNDS)]
        peer, *best = map(min, zip(*rounds, strict=True))
        for name, one, two in zip(commands, best[::2], best[1::2], strict=True):
            cells = " | ".join(f"{it} | {peer.seconds / it.seconds:.0f}x" for it in (one, two))
            print(f"| {name} | {peer} | {cells} | {one.seconds / two.seconds:.2f}x |")


def commands_on(silmill: str, file: Path, scratch: Path) -> dict[str, list[str | Path]]:
    """Each command that needs no toolchain, on `file` or on what `run` makes of it."""
    old, new, shard, bad = (scratch / name for name in ("old", "new", "shard", "bad.toml"))
    history = ["--history", str(scratch / f"{file.name}.sqlite")]
    bad.write_text('passes.ossa = ["box-to-stack", "destroy-hoisting", "mem2reg", "copy-propagation"]')
    for output, flags in ((old, []), (new, ["-c", "aggressive"]), (shard, ["--shard", "1/1"])):
        cost(silmill, "run", file, "-o", output, *flags, repeats=1)
    cost(silmill, "record", old, *history, repeats=1)
    run: list[str | Path] = ["run", file, "-o", scratch / "results"]
    return {
        "opt": ["opt", file],
        "run": run,
        "run -c aggressive": [*run, "-c", "aggressive"],
        "run -c full": [*run, "-c", "full"],
        "run --emit-sil": [*run, "--emit-sil"],
        "run --html": [*run, "--html"],
        "run --cache, warm": [*run, "--cache", scratch / "cache"],
        "verify": ["verify", file],
        "impact": ["impact", file],
        "explain FUNCTION": ["explain", file, "advance"],
        "explain --bailout": ["explain", file, "--bailout", "temp-rvalue/source-modified"],
        "reduce --bailout": ["reduce", file, "--bailout", "temp-rvalue/source-modified"],
        "bisect": ["bisect", file, "--good", "default", "--bad", bad],
        "diff, dumps": ["diff", file, file],
        "diff, results": ["diff", old, new],
        "merge": ["merge", shard, "-o", scratch / "merged"],
        "record, unchanged": ["record", old, *history],
        "dashboard": ["dashboard", *history, "-o", "-"],
        "export -f parquet": ["export", old, "-f", "parquet", "--table", "bailouts"],
        "export -f remarks": ["export", old, "-f", "remarks"],
    }


def startup(silmill: str, _: Path, scratch: Path) -> None:
    print(f"| Command on a {SAMPLE.stat().st_size // 1000} kB file | Start to exit |\n|---|--:|")
    for name, command in commands_on(silmill, SAMPLE, scratch).items():
        print(f"| `{name}` | {cost(silmill, *command, repeats=30).seconds * 1000:.1f} ms |")


def commands(silmill: str, folder: Path, scratch: Path) -> None:
    _, sil = inputs(folder, "ossa")
    print("| Command on the ossa module | One thread | Two threads | Speed-up |\n|---|--:|--:|--:|")
    timed = commands_on(silmill, sil, scratch)
    timed["run, .zst from dump"] = ["run", pack_as_dump(sil, scratch / "dump"), "-o", scratch / "results"]
    for compressor, extension in (("zstd", "zst"), ("gzip", "gz")):
        packed = scratch / f"{sil.name}.{extension}"
        with packed.open("wb") as out:
            subprocess.run([compressor, "-c", sil], stdout=out, check=True)
        timed[f"run, .{extension} from {compressor}"] = ["run", packed, "-o", scratch / "results"]
    year = scratch / "year.sqlite"
    cost(silmill, "run", SAMPLE, "-o", scratch / "first", repeats=1)
    cost(silmill, "record", scratch / "first", "--history", year, repeats=1)
    with closing(sqlite3.connect(year)) as history:
        history.executescript((ROOT / "tests/it/busy_year.sql").read_text())
    timed["dashboard, a busy year"] = ["dashboard", "--history", year, "-o", "-"]
    for name, command in timed.items():
        print(f"| `{name}` | {thread_cells(silmill, *command, repeats=5)} |")


def dumps(silmill: str, folder: Path, scratch: Path) -> None:
    root = folder / "dumps"
    if not root.exists():
        root = scratch / "dumps"
        for stage in STAGE_FLAGS:
            pack_as_dump(inputs(folder, stage)[1], root / "toolchain")
    plain, cached, merged = (scratch / name for name in ("plain", "cached", "merged"))
    cost(silmill, "run", root, "-o", cached, "--cache", scratch / "cache", repeats=1)
    megabytes = json.loads((cached / "timings.json").read_text())["bytes"] / 1e6
    print(f"| `run` on {megabytes:,.0f} MB of SIL in dumps | One thread | Two threads | Speed-up |\n|---|--:|--:|--:|")
    for config in ("full", "aggressive", "default"):
        print(f"| `-c {config}` | {thread_cells(silmill, 'run', root, '-o', plain, '-c', config, repeats=3)} |")
    warm: list[str | Path] = [silmill, "run", root, "-o", cached, "--cache", scratch / "cache"]
    print(f"| `--cache`, warm | {thread_cells(*warm, repeats=5)} |")

    shards = [scratch / f"shard-{index}" for index in (1, 2, 3)]
    for index, shard in enumerate(shards, 1):
        cost(silmill, "run", root, "-o", shard, "--shard", f"{index}/{len(shards)}", repeats=1)
    cost(silmill, "merge", *shards, "-o", merged, repeats=1)
    names = [file.name for file in plain.iterdir() if file.name != "timings.json"]
    for other in (cached, merged):
        if filecmp.cmpfiles(plain, other, names, shallow=False)[0] != names:
            sys.exit(f"the {other.name} results differ from the plain ones")
    ratio = cost(silmill, "run", root, "-o", plain, "-j2", repeats=3).seconds / cost(*warm, "-j2").seconds
    print(f"\nOn two threads a cached run is {ratio:.1f}x as fast. It and merged shards equal the plain run.")


def corpus(silmill: str, folder: Path, scratch: Path) -> None:
    _, large = inputs(folder, "ossa")
    small = Path(shutil.copy(SAMPLE, folder))
    print("| `run` on | One thread | Two threads | Speed-up |\n|---|--:|--:|--:|")
    for name, file, count, in_package in (
        (f"{TINY_FILES:,} small files, each a package", small, TINY_FILES, 1),
        (f"{TINY_FILES:,} small files, in one package", small, TINY_FILES, TINY_FILES),
        ("8 copies of the ossa module", large, 8, 1),
        ("5 GB, in copies of the ossa module", large, -(-CORPUS_BYTES // large.stat().st_size), 1),
    ):
        with tempfile.TemporaryDirectory(dir=folder) as root:
            for number in range(count):
                package = Path(root) / str(number // in_package)
                package.mkdir(exist_ok=True)
                # Hard links, since silmill counts a file that symbolic links lead to only once.
                os.link(file, package / f"{number}{file.name}")
            run = (silmill, "run", root, "-o", scratch / "results")
            is_huge = count * file.stat().st_size >= CORPUS_BYTES
            cells = f"| {cost(*run, '-j2', repeats=1)} |" if is_huge else thread_cells(*run, repeats=3)
            print(f"| {name} | {cells} |")


def growth(*_: object) -> None:
    subprocess.run(["cargo", "bench", "--quiet", "--bench", "scaling"], cwd=ROOT, check=True)


def main() -> None:
    sections = {section.__name__: section for section in (race, startup, commands, dumps, corpus, growth)}
    if len(sys.argv) < 3 or not set(sys.argv[3:]) <= sections.keys():
        sys.exit(__doc__)
    folder = Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[3:] or sections:
        with tempfile.TemporaryDirectory() as scratch:
            sections[name](sys.argv[1], folder, Path(scratch))
        print(flush=True)


if __name__ == "__main__":
    main()
