"""Install real programs ahead of their use: `python -m tests.servers [NAME...]`, by default the tests'."""

import sys
import time

from tests.servers.programs import RECIPES, MissingProgramError, program

for name in sys.argv[1:] or [name for name in RECIPES if name != "presidio"]:
    started = time.monotonic()
    try:
        path = program(name)
    except MissingProgramError as error:
        print(f"left out: {error}", flush=True)
    else:
        print(f"{name} is ready after {time.monotonic() - started:.0f} s: {path}", flush=True)
