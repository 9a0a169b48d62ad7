"""Feeds damaged files to `ts.load`. Each must give a model or a TenselError, within caps on memory and time.

    python -m tests.model.fuzz --count 20000

The seed and its number fix a case. `--first N --count 1 --keep FOLDER` repeats one and saves its file.
"""

import argparse
import os
import random
import resource
import signal
import sys
import traceback
import warnings
from collections import Counter
from pathlib import Path

import tensel as ts
from tests.model import fuzz_seeds, mutations

EXTRA_MEMORY_BYTES = 1 << 30
CPU_SECONDS_PER_CASE = 10


def _case(formats, seed, number):
    rng = random.Random(f"{seed}/{number}")
    name, files, damage = formats[number % len(formats)]
    return name, damage(rng.choice(files), rng)


def _outcome(data):
    try:
        model = ts.load(data)
    except ts.TenselError as error:
        return "OUT OF MEMORY" if _ran_out_of_memory(error) else "refused"
    model.to_onnx()
    str(model)
    return "loaded"


def _ran_out_of_memory(error):
    """That is a clean error too, but a file of a few kilobytes should meet a limit first."""
    return error is not None and (isinstance(error, MemoryError) or _ran_out_of_memory(error.__cause__))


def _run_in_child(formats, seed, numbers, report):
    warnings.simplefilter("error")
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + EXTRA_MEMORY_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for number in numbers:
        # The signal's default action also ends a hang inside C++.
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_PER_CASE)
        try:
            outcome = _outcome(_case(formats, seed, number)[1])
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            outcome = f"{error!r:.200} at {Path(place.filename).name}:{place.lineno}"
        print(outcome, file=report, flush=True)


def outcomes(formats, seed, numbers):
    """One for each number. A child process runs the cases, and a new one takes over if it dies."""
    while numbers:
        reader, writer = os.pipe()
        if not (child := os.fork()):
            try:
                os.close(reader)
                with os.fdopen(writer, "w") as report:
                    _run_in_child(formats, seed, numbers, report)
            finally:
                os._exit(0)
        os.close(writer)
        with os.fdopen(reader) as lines:
            for line in lines:
                yield line.strip()
                numbers = numbers[1:]
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if numbers:
            yield "TIMEOUT" if status == -signal.SIGPROF else f"CRASH with status {status}"
            numbers = numbers[1:]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for the files that fail")
    options = parser.parse_args()
    formats = [
        ("onnx", fuzz_seeds.onnx_seeds(), mutations.damage_onnx),
        ("tflite", fuzz_seeds.litert_seeds(), mutations.damage_bytes),
        ("tensel", fuzz_seeds.tensel_seeds(), mutations.damage_tensel),
    ]
    for _, files, _ in formats:
        for data in files:
            ts.load(data)
    numbers = range(options.first, options.first + options.count)
    totals = Counter()
    for number, outcome in zip(numbers, outcomes(formats, options.seed, numbers), strict=True):
        name = formats[number % len(formats)][0]
        if outcome not in ("loaded", "refused"):
            print(f"case {number} ({name}): {outcome}", flush=True)
            outcome = "failed"
            if options.keep:
                options.keep.mkdir(parents=True, exist_ok=True)
                (options.keep / f"{number}.{name}").write_bytes(_case(formats, options.seed, number)[1])
        totals[name, outcome] += 1
    for (name, outcome), count in sorted(totals.items()):
        print(f"{name} {outcome}: {count}")
    return any(outcome == "failed" for _, outcome in totals)


if __name__ == "__main__":
    sys.exit(main())
