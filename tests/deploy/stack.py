"""The services of docker-compose.yml without Docker: their real programs, commands and files, on loopback.

Only addresses and paths are changed. A Collector that writes a file stands in for Jaeger.
"""

import json
import os
import re
import sys
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

from tests.deploy.tools import compose_services
from tests.servers.kafka import Kafka
from tests.servers.processes import Process, fetch, free_port, listening
from tests.servers.programs import program

SCRIPTS = Path(sys.executable).parent


class Stack(ExitStack):
    def __init__(self, folder, edit=lambda name, text: text):
        """`edit` may change the text of each mounted file."""
        super().__init__()
        self.folder, self.edit = folder, edit
        self.services = compose_services()
        self.ports = defaultdict(free_port)  # by service and port in the container
        self.processes = {}
        self.stored = folder / "stored.jsonl"

    def up(self):
        self.start_kafka()
        setup = self.start("setup")
        assert setup.popen.wait(180) == 0, setup.output
        self.start_store()
        for name in "collector-raw", "collector-masked":
            self.start(name, program("otelcol"))
        for name in "spanmask", "tripwire":
            self.start(name, SCRIPTS / "spanmask")
        self.start("prometheus", program("prometheus"))
        for name in self.processes.keys() - {"setup"}:
            (url,) = re.findall(r"http://[\w.:/-]+", " ".join(self.services[name]["healthcheck"]["test"]))
            self.wait_for(name, self.localise(name, url))
        self.wait_for("spanmask", self.localise("spanmask", "http://spanmask:9464/readyz"))
        self.start("traffic", SCRIPTS / "spanmask")

    def wait_for(self, service, url):
        self.processes[service].wait_until(lambda: fetch(url) is not None, url)

    def start_kafka(self):
        properties = {
            name.removeprefix("KAFKA_").lower().replace("_", "."): value
            for name, value in self.services["kafka"]["environment"].items()
            if not re.search("LISTENERS|VOTERS|DIRS", name)
        }
        self.kafka = self.enter_context(Kafka(self.folder / "kafka", properties))
        self.ports["kafka", "9092"] = self.kafka.ports["PLAINTEXT"]

    def start_store(self):
        port = self.ports["jaeger", "4318"]
        config = {
            "receivers": {"otlp": {"protocols": {"http": {"endpoint": f"127.0.0.1:{port}"}}}},
            "exporters": {"file": {"path": str(self.stored)}},
            "service": {
                "telemetry": {"metrics": {"level": "none"}},
                "pipelines": {"traces": {"receivers": ["otlp"], "exporters": ["file"]}},
            },
        }
        command = [program("otelcol"), f"--config=yaml:{json.dumps(config)}"]
        self.enter_context(Process(command, self.folder / "store.log")).wait_until(lambda: listening(port))

    def start(self, name, executable=None):
        service = self.services[name]
        paths = {volume["target"]: self.mount(name, volume) for volume in service.get("volumes", [])}

        def local(word):
            for target, path in paths.items():
                word = re.sub(rf"(?<![\w/]){re.escape(target)}", str(path), word)
            return self.localise(name, word)

        command = [*(service.get("entrypoint") or [executable]), *map(local, service["command"])]
        environment = {key: local(value) for key, value in service.get("environment", {}).items()}
        environment["PATH"] = f"{SCRIPTS}:{os.environ['PATH']}"
        self.processes[name] = self.enter_context(Process(command, self.folder / f"{name}.log", environment))
        return self.processes[name]

    def mount(self, service, volume):
        if volume["type"] == "volume":
            path = self.folder / "volumes" / volume["source"]
            path.mkdir(parents=True, exist_ok=True)
        else:
            path = self.folder / "mounts" / service / Path(volume["target"]).name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(self.localise(service, self.edit(path.name, Path(volume["source"]).read_text())))
        return path

    def localise(self, service, text):
        def address(found):
            return f"127.0.0.1:{self.ports[found[1] if found[1] in self.services else service, found[2]]}"

        hosts = "|".join(map(re.escape, [*self.services, "0.0.0.0", "127.0.0.1"]))
        text = re.sub(rf"({hosts}):(\d+)", address, text)
        text = re.sub(r"(?<=port: )\d+", lambda found: str(self.ports[service, found[0]]), text)
        return text.replace("0.0.0.0", "127.0.0.1")

    def prometheus(self, path, **parameters):
        answer = fetch(
            self.localise("prometheus", f"http://prometheus:9090/api/v1/{path}?") + urlencode(parameters)
        )
        assert answer, f"Prometheus refused {parameters}"
        return json.loads(answer)["data"]

    def query(self, expression):
        """The values of an instant query, without NaN, which Grafana draws as a gap."""
        results = self.prometheus("query", query=expression)["result"]
        return [float(result["value"][1]) for result in results if result["value"][1] != "NaN"]

    def firing(self):
        alerts = self.prometheus("alerts")["alerts"]
        return {alert["labels"]["alertname"] for alert in alerts if alert["state"] == "firing"}
