"""Registers, waves and spills of each shader that a model gets, from AMD's and Intel's own compilers.

    python benchmarks/shader_statistics.py MODEL_OR_FOLDER... [--chip amd:renoir] [--faults-only]

It exits with 1 if a shader spills or has fewer than 3 waves on AMD, or if a model cannot be planned.
The first run sets the compilers up (see stand_ins.py). They are stand-ins: nothing is executed or timed.
"""

import argparse
import ctypes
import json
import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import stand_ins
from inputs import input_shapes

import tensel as ts
from tensel._formats.bundle import is_bundle, models_in, read_bundle
from tensel._gl.device import Device
from tensel._runtime.worker import gpu_backend_of

LEAST_WAVES = 3
SUFFIXES = (".onnx", ".tflite", ".tensel", ".task")
# Where each figure is in the compiler's message.
FIGURES = {
    "amd": {
        "registers": r" VGPRS: (\d+)",
        "scalars": r"Stats: SGPRS: (\d+)",
        "waves": r"Max Waves: (\d+)",
        "spills": r"Spilled VGPRs: (\d+)",
        "scalar spills": r"Spilled SGPRs: (\d+)",
        "scratch": r"Scratch: (\d+)",
        "shared": r"LDS: (\d+)",
        "bytes": r"Code Size: (\d+)",
    },
    # Intel's threads have 128 registers each. A shader that needs more gets fewer lanes, and then spills.
    "intel": {
        "lanes": r"SIMD(\d+) shader",
        "spills": r"(\d+):\d+ spills",
        "instructions": r"(\d+) inst,",
        "sends": r"(\d+) sends",
        "cycles": r"(\d+) cycles",
    },
}
_DEBUG_OUTPUT, _DEBUG_SYNCHRONOUS, _ANY = 0x92E0, 0x8242, 0x1100


def figures_in(messages, maker):
    """Intel's compiler tells of each width that it could make, and the last is the one that runs."""
    for message in reversed(messages):
        found = {name: re.search(pattern, message) for name, pattern in FIGURES[maker].items()}
        if all(found.values()):
            return {name: int(match[1]) for name, match in found.items()}
    sys.exit(f"The compiler gave no statistics, so this is not the stand-in. It said: {messages}")


def faults_of(figures):
    faults = [name for name in ("spills", "scalar spills", "scratch") if figures.get(name)]
    return faults + ["few waves"] * (figures.get("waves", LEAST_WAVES) < LEAST_WAVES)


class Compiler:
    def __init__(self, ctx, maker):
        self._ctx, self._maker, self._messages, self.known = ctx, maker, [], {}
        gl, u, i, p = Device.of(ctx).gl, ctypes.c_uint, ctypes.c_int, ctypes.c_void_p
        listener = ctypes.CFUNCTYPE(None, u, u, u, u, i, ctypes.c_char_p, p)
        self._listener = listener(lambda *arguments: self._messages.append(arguments[5].decode()))
        gl.Enable(_DEBUG_OUTPUT)
        gl.Enable(_DEBUG_SYNCHRONOUS)
        control = ctypes.CFUNCTYPE(None, u, u, u, i, p, ctypes.c_ubyte)(gl._load("glDebugMessageControl"))
        control(_ANY, _ANY, _ANY, 0, None, 1)
        ctypes.CFUNCTYPE(None, listener, p)(gl._load("glDebugMessageCallback"))(self._listener, None)

    def figures(self, source):
        if source not in self.known:
            self._messages.clear()
            shader = self._ctx.compute_shader(source)
            shader.run(1)  # the driver compiles at the first dispatch
            self._ctx.finish()
            shader.release()
            self.known[source] = figures_in(self._messages, self._maker)
        return self.known[source]


def models(paths):
    """Each one's name, and what `ts.load` takes."""
    for path in paths:
        files = sorted(p for p in path.rglob("*") if p.suffix in SUFFIXES) if path.is_dir() else [path]
        for file in files:
            if is_bundle(data := file.read_bytes()):
                parts = read_bundle(data, file.name)
                yield from ((f"{file.name}/{name}", parts[name]) for name in models_in(parts))
            else:
                yield file.name, file


def dispatches_by_source(ctx, model, precision):
    with ts.Worker(model, ctx, precision=precision) as worker:
        plans, shapes = gpu_backend_of(worker).plans, input_shapes(model)
        if plans.first_part(shapes).plan.graph_break is not None:
            worker.prepare(*shapes)  # plans the rest, for several counts
        by_source = defaultdict(list)
        for loaded in plans:
            for dispatch in loaded.plan.dispatches:
                by_source[dispatch.source].append(dispatch)
        return by_source


def variant_of(source):
    """The numbers that the kernel's Python gave the shader, which come before all its own text."""
    head = re.search(r"(^#define \w+ .*\n)+", source, re.MULTILINE)[0]
    return " ".join(f"{name}={value}" for name, value in re.findall(r"#define (\w+) ([1-9]\d*)\n", head))


def report(options):
    """Runs in the stand-in's environment. Says whether all is well."""
    maker, ctx = options.on.partition(":")[0], ts.create_context()
    device = Device.of(ctx)
    # A device that executes nothing may never answer a timer query.
    device.profile = replace(device.profile, is_synchronous=True)
    compiler, rows, unplanned = Compiler(ctx, maker), [], []
    print(f"# {options.on} (stand-in): {ctx.info['GL_RENDERER']}")
    for name, source in models(options.models):
        try:
            model = ts.load(source, allow_glsl=options.allow_glsl)
            by_source = dispatches_by_source(ctx, model, options.precision)
        except ts.TenselError as error:
            unplanned.append(name)
            print(f"\n{name} cannot be planned: {error}")
            continue
        lines = []
        for text, uses in by_source.items():
            figures, kernel = compiler.figures(text), uses[0].kernel
            faults, layers = faults_of(figures), [use.layer for use in uses]
            rows.append({"model": name, "kernel": kernel, "layers": layers, **figures, "source": text})
            if faults or not options.faults_only:
                numbers = "".join(f"{number:>{len(title) + 3}}" for title, number in figures.items())
                verdict = "".join(f"[{fault.upper()}] " for fault in faults)
                lines.append(
                    f"{kernel:<20}{len(uses):>5}{layers[0]:>6}{numbers}  {verdict}{variant_of(text)}"
                )
        print(f"\n{name}: {sum(map(len, by_source.values()))} dispatches, {len(by_source)} shaders")
        if lines:
            print(f"{'kernel':<20} uses layer   {'   '.join(FIGURES[maker])}", *lines, sep="\n")
        sys.stdout.flush()
    if options.json:
        options.json.mkdir(parents=True, exist_ok=True)
        (options.json / f"{options.on.replace(':', '-')}.json").write_text(json.dumps(rows, indent=1))
    faulty = sum(bool(faults_of(figures)) for figures in compiler.known.values())
    print(
        f"\n{options.on}: {faulty} of {len(compiler.known)} shaders spill or have too few waves, "
        f"and {len(unplanned)} models could not be planned.\n"
    )
    return bool(compiler.known) and not faulty and not unplanned


def chip(text):
    if not re.fullmatch(rf"({'|'.join(FIGURES)}):\w+", text):
        raise argparse.ArgumentTypeError(f"expected a chip such as amd:renoir or intel:tgl, got {text!r}")
    return text


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path, help="models, .task bundles, or folders of them")
    parser.add_argument(
        "--chip",
        action="append",
        type=chip,
        help="repeatable; amd:renoir and intel:tgl unless given.\n"
        "Others are amd:polaris10, amd:navi21, intel:skl and intel:dg2",
    )
    parser.add_argument("--precision", choices=("float32", "float16"), default="float32")
    parser.add_argument("--allow-glsl", action="store_true", help="take a model that holds GLSL")
    parser.add_argument("--faults-only", action="store_true", help="leave out the shaders that pass")
    parser.add_argument("--json", type=Path, metavar="FOLDER", help="save figures and sources, by chip")
    parser.add_argument("--on", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if missing := [str(path) for path in options.models if not path.exists()]:
        parser.error(f"there is no {', '.join(missing)}")
    if options.on:
        sys.exit(not report(options))
    failed = False
    for each in options.chip or ("amd:renoir", "intel:tgl"):
        maker, name = each.split(":")
        stand_ins.set_up(maker)
        command = [sys.executable, __file__, "--on", each, *sys.argv[1:]]
        failed |= subprocess.run(command, env=stand_ins.variables(maker, name), check=False).returncode != 0
    sys.exit(failed)


if __name__ == "__main__":
    main()
