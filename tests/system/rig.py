"""Processes on loopback, for tests of the built command."""

import csv
import json
import os
import re
import signal
import socket
import subprocess
import time
import urllib.parse
import urllib.request
from pathlib import Path

import paho.mqtt.client as mqtt

PROJECT = Path(__file__).parents[2]
EXAMPLES = PROJECT / "examples"
CARS = 14
PATIENCE = 180
LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def eventually(look):
    """Returns what `look` first gives that is true. An assertion that fails counts as false."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            outcome = look()
            assert outcome
            return outcome
        except (AssertionError, LookupError, OSError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def get(url, body=None, **headers):
    with LOOPBACK.open(urllib.request.Request(url, body, headers), timeout=PATIENCE) as response:
        return response.read()


class Camera:
    """Serves the sample picture over RTSP."""

    def __init__(self, spawn, *flags):
        self.spawn, self.flags, self.port = spawn, flags, free_port()
        self.uri = f"rtsp://admin:s3cret@127.0.0.1:{self.port}/camera"

    def start(self):
        source = f'filesrc location="{EXAMPLES}/lot.jpg" ! jpegdec ! imagefreeze is-live=true'
        self.process = self.spawn(
            PROJECT / "scripts/rtsp-server", self.port, f"{source} ! video/x-raw,framerate=10/1", *self.flags
        )
        assert self.process.stdout.readline()
        return self


class HttpCamera:
    """Serves a picture as Motion JPEG, and alone on any path with `snap` in it."""

    def __init__(self, spawn, *flags, picture=EXAMPLES / "lot.jpg"):
        self.spawn, self.arguments, self.port = spawn, [picture, *flags], free_port()
        self.uri = f"http://127.0.0.1:{self.port}/"

    def start(self):
        self.process = self.spawn(PROJECT / "scripts/http-camera", self.port, *self.arguments)
        assert self.process.stdout.readline()
        return self


class Broker:
    """Mosquitto, and every message that it has passed on."""

    def __init__(self, spawn, folder):
        port, self.messages = free_port(), []
        self.uri = f"mqtt://me:s3cret@127.0.0.1:{port}"
        (folder / "mosquitto.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
        path = {"PATH": os.environ["PATH"] + ":/usr/sbin"}
        spawn("mosquitto", "-c", "mosquitto.conf", env=path, stderr=subprocess.DEVNULL)
        self.client, subscribed = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2), []
        self.client.on_message = lambda *args: self.messages.append((args[2].topic, args[2].payload.decode()))
        self.client.on_subscribe = lambda *_: subscribed.append(True)
        eventually(lambda: self.client.connect("127.0.0.1", port) == 0)
        self.client.subscribe("codi/#", 1)
        self.client.loop_start()
        eventually(lambda: subscribed)

    def history(self, topic):
        return [payload for name, payload in list(self.messages) if name == f"codi/{topic}"]

    def last(self, topic):
        return self.history(topic)[-1]


def write_list(folder, publish, cameras):
    """`cameras` has each name's URI, and any lines that follow it."""
    text = f'version = 1\n[publish]\n{publish}\n[defaults]\nscene-file = "lot.toml"\nthreads = 1\n'
    for name, (uri, *lines) in cameras.items():
        text += "\n".join(["[[camera]]", f"name = {name!r}", f"uri = {uri!r}", *lines, ""])
    (folder / "cameras.toml").write_text(text)


class Server:
    """A running `codi serve`."""

    def __init__(self, spawn, codi, folder, *flags, max_files=None):
        port, limit = free_port(), ["prlimit", f"--nofile={max_files}"] if max_files else []
        self.url, self.log = f"http://127.0.0.1:{port}/", folder / f"{port}.log"
        with self.log.open("w") as log:
            self.process = spawn(
                *limit, codi, "serve", folder / "cameras.toml", "--listen", port, *flags, stderr=log
            )
        eventually(lambda: self.process.poll() is not None or get(self.url + "health"))
        assert self.process.poll() is None, self.log.read_text()

    def reload(self):
        """Returns the log's summary of what has changed."""
        earlier = self.log.read_text().count("reloaded: ")
        self.process.send_signal(signal.SIGHUP)
        return eventually(lambda: re.findall("reloaded: (.*)\n", self.log.read_text())[earlier])

    def cameras(self):
        return {camera["name"]: camera for camera in json.loads(get(self.url + "cameras"))}

    def health(self):
        return json.loads(get(self.url + "health"))

    def history(self, camera, **parameters):
        query = urllib.parse.urlencode({"camera": camera, **parameters})
        return list(csv.DictReader(get(f"{self.url}history.csv?{query}").decode().splitlines()))

    def count(self, name):
        return (self.cameras()[name]["result"] or {})["count"]
