"""Install real programs for the tests: `python -m tests.servers [NAME...]`, by default all of them."""

import sys
import time

from tests.servers.programs import CONDA_PACKAGES, MissingProgramError, kafka_classpath, program

for name in sys.argv[1:] or ["kafka", "prometheus", *CONDA_PACKAGES, "otelcol"]:
    print(f"{name}: installing, unless it is in the cache", flush=True)
    started = time.monotonic()
    try:
        kafka_classpath() if name == "kafka" else program(name, install=True)
    except MissingProgramError as error:
        print(f"{name}: left out, and its tests will be skipped: {error}", flush=True)
    else:
        print(f"{name}: ready after {time.monotonic() - started:.0f} s", flush=True)
