#!/usr/bin/env python3
"""Prints docs/conformance.md: how far each pass agrees with Swift's own, function by function.

    scripts/conformance.py SILMILL SHARED > docs/conformance.md

SHARED holds `corpus/`, with Swift's output for each pass, `upstream/`, with Swift's test files, and
`tools/silfile.py`, the reader of SIL that is independent of silmill.
"""

import csv
import importlib
import re
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

if len(sys.argv) != 3:
    sys.exit(__doc__)
SILMILL, SHARED = sys.argv[1], Path(sys.argv[2])
sys.path.insert(0, str(SHARED / "tools"))
silfile = importlib.import_module("silfile")

COPIES = ["copy_value", "copy_addr", "load [copy]"]
# A folder of references: our passes, and what is counted.
REFERENCES = {
    "box-to-stack": ("box-to-stack", "boxes", ["alloc_box"]),
    "destroy-hoisting": ("destroy-hoisting", "copies", COPIES),
    "temp-rvalue": ("temp-rvalue", "copies", COPIES),
    "copy-propagation": ("copy-propagation", "copies", COPIES),
    "semantic-arc": ("semantic-arc", "copies", COPIES),
    "copies": ("destroy-hoisting,temp-rvalue,copy-propagation,semantic-arc", "copies", COPIES),
    "sroa": ("sroa", "stack slots", ["alloc_stack"]),
    "mem2reg": ("mem2reg", "stack slots", ["alloc_stack"]),
    "redundant-load-elimination": ("redundant-load-elimination", "loads", ["load", "load [copy]", "load [take]"]),
    "dead-store-elimination": ("dead-store-elimination", "stores", ["store"]),
}
# Swift's flags, and the pass of ours that does the same.
UPSTREAM_FLAGS = {
    "-allocbox-to-stack": "box-to-stack",
    "-destroy-addr-hoisting": "destroy-hoisting",
    "-temp-rvalue-elimination": "temp-rvalue",
    "-copy-propagation": "copy-propagation",
    "-semantic-arc-opts": "semantic-arc",
    "-sroa": "sroa",
    "-mem2reg": "mem2reg",
    "-redundant-load-elimination": "redundant-load-elimination",
    "-dead-store-elimination": "dead-store-elimination",
    "-deinit-devirtualizer": "deinit-devirtualization",
    "-ownership-model-eliminator": "ownership-elimination",
    "-lower-aggregate-instrs": "lower-aggregates",
    "-sil-combine": "combine",
    "-early-codemotion": "early-code-motion",
    "-release-hoisting": "release-hoisting",
    "-late-release-hoisting": "release-hoisting",
    "-function-signature-opts": "function-signature-opts",
}
# Swift's flags that stand for options of ours.
UPSTREAM_SETTINGS = Path(__file__).with_name("conformance-settings.tsv")
LABELS = {"bb", "case", "default", "normal", "error"}

Functions = dict[str, list[str]]


def optimize(text: str, *flags: str) -> Functions:
    done = subprocess.run([SILMILL, "opt", "-", "-j1", *flags], input=text, capture_output=True, text=True)
    return dict(silfile.definitions(done.stdout))


def compare_module(path: Path) -> dict[str, Counter[str]]:
    release, text, sums = path.parents[2], silfile.read(path), {}
    before: Functions = silfile.definitions(text)
    normal: Functions = {}
    for name, (passes, _, opcodes) in REFERENCES.items():
        reference = release / "reference" / name / path.name
        if not reference.exists() or (name == "box-to-stack") != (path.parent.name == "raw"):
            continue
        ours, theirs = (
            optimize(text, "-c", release.name, "--passes", passes),
            silfile.definitions(silfile.read(reference)),
        )
        total = sums[name] = Counter[str]()
        for function, old in before.items():
            versions = ours.get(function, old), theirs.get(function, old)
            if versions == (old, old):
                continue
            counts = [sum(counted[op] for op in opcodes) for counted in map(silfile.opcodes, (old, *versions))]
            made, wanted = max(counts[0] - counts[1], 0), max(counts[0] - counts[2], 0)
            total.update(wanted=wanted, matched=min(made, wanted), beyond=max(made - wanted, 0))
            if function in theirs:
                if function not in normal:
                    normal[function] = silfile.normalized(old)
                mine = normal[function] if versions[0] == old else silfile.normalized(versions[0])
                total.update(changed=1, both=int(mine != normal[function]))
                total.update(identical=int(mine == silfile.normalized(versions[1])))
    return sums


def instruction_counts(function: list[str]) -> Counter[str]:
    code = [line for line in map(silfile.uncommented, function) if not line.endswith(":")]
    return Counter({op: count for op, count in silfile.opcodes(code).items() if op not in LABELS})


def compare_upstream() -> dict[str, Counter[str]]:
    sums: dict[str, Counter[str]] = defaultdict(Counter)
    settings = list(csv.reader(UPSTREAM_SETTINGS.read_text().splitlines(), delimiter="\t"))
    for row in csv.DictReader((SHARED / "upstream/index.tsv").read_text().splitlines(), delimiter="\t"):
        path, flags = SHARED / "upstream" / row["group"] / row["file"], row["flags"].split()
        passes, expected = [UPSTREAM_FLAGS[f] for f in flags if f in UPSTREAM_FLAGS], path.with_suffix(".expected.sil")
        if not passes or not expected.exists():
            continue
        options = [word for flag, setting in settings if flag in flags for word in ("--set", setting)]
        run = ["-c", row["toolchain"][: len("swift-6.x")], "--passes", ",".join(passes), *options]
        text = "sil_stage canonical\n" + re.sub(r"(?m)^sil_stage \w+", "", path.read_text())
        ours, theirs = optimize(text, *run), silfile.definitions(expected.read_text())
        # A stage is a whole file's, so functions without ownership are run apart from the others.
        without_ownership = re.sub(r"(?ms)^sil [^\n]*\[ossa\][^\n]*\{[^\n]*\n.*?^\}", "", text)
        ours |= optimize(without_ownership, *run)
        for function, old in silfile.definitions(text).items():
            before, mine, wanted = (instruction_counts(f.get(function, old)) for f in ({}, ours, theirs))
            sums[passes[0]].update(["changed", "matched"][: 1 + (mine == wanted)] if wanted != before else [])
            sums[passes[0]].update(only_ours=int(wanted == before != mine))
    return sums


def share(part: int, whole: int) -> str:
    return f"{part / whole:.3f}" if whole else "–"


def main() -> None:
    print(Path(__file__).with_name("conformance-intro.md").read_text())
    print("| Pass | Swift | Counted | Swift removes | Recall | Beyond | Functions | Function recall | Identical |")
    print("|---|---|---|--:|--:|--:|--:|--:|--:|")
    modules = sorted(p for stage in ("raw", "ossa") for p in SHARED.glob(f"corpus/*/input/{stage}/*.sil.zst"))
    modules.sort(key=lambda path: -path.stat().st_size)
    totals: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    with ProcessPoolExecutor() as pool:
        upstream = pool.submit(compare_upstream)
        for path, sums in zip(modules, pool.map(compare_module, modules), strict=True):
            for name, counts in sums.items():
                totals[name, path.parents[2].name.removeprefix("swift-")].update(counts)
    for name, release in sorted(totals, key=lambda key: (list(REFERENCES).index(key[0]), key[1])):
        t = totals[name, release]
        cells = [name, release, REFERENCES[name][1], f"{t['wanted']:,}", share(t["matched"], t["wanted"])]
        cells += [f"{t['beyond']:,}", f"{t['changed']:,}", *(share(t[k], t["changed"]) for k in ("both", "identical"))]
        print(f"| {' | '.join(cells)} |")
    print("\n## Swift's test files\n")
    print("Of the functions whose instruction counts Swift changes, those for which we give the same counts.\n")
    print("| Pass | Swift changes | We match | Share | Changed only by us |\n|---|--:|--:|--:|--:|")
    for name, t in upstream.result().items():
        print(f"| {name} | {t['changed']} | {t['matched']} | {share(t['matched'], t['changed'])} | {t['only_ours']} |")


if __name__ == "__main__":
    main()
