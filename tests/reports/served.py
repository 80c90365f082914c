"""`report --serve`, and a real client for it."""

import http.client
import json
import signal
from urllib.parse import urlsplit


class Served:
    def __init__(self, project, *options):
        self.process = project.start("report", "--serve", "--json", *options)
        self.found = json.loads("".join(iter(self.process.stdout.readline, "}\n")) + "}")
        self.address = self.found["address"]
        self.token = urlsplit(self.address).path.split("/")[1]

    def request(self, path, method="GET", **headers):
        client = http.client.HTTPConnection("127.0.0.1", self.found["port"], timeout=60)
        client.request(method, path, headers=headers)
        answer = client.getresponse()
        answer.text = answer.read().decode()
        client.close()
        return answer

    def get(self, path, status=200):
        answer = self.request(f"/{self.token}/{path}")
        assert answer.status == status, answer.text
        return answer.text

    def everything(self, run, attempts):
        paths = ["", f"run?id={run}", f"run?id={run}&since=", f"compare?first={run}&second={run}"]
        return "".join(map(self.get, paths + [f"attempt?id={run}&number={n}" for n in range(attempts)]))

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.process.wait(), self.process.stderr.read()
