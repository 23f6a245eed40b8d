"""Prints the seconds that it takes to draw inputs and call the reference and the kernel, so many times."""

import json
import runpy
import sys
import time

import torch

with open("shapes.json") as file:
    [shape] = json.load(file).values()
draw = runpy.run_path("input.py")["_make_inputs"]
models = [runpy.run_path(name)["Model"](**shape["init_kwargs"]) for name in ("reference.py", "kernel.py")]

started = time.perf_counter()
with torch.inference_mode():
    for _ in range(int(sys.argv[1])):
        inputs = draw(**shape["input_kwargs"])
        for model in models:
            model(**inputs)
print(time.perf_counter() - started)
