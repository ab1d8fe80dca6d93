"""`codi serve` and a broker that wants a client certificate and knows its clients by their ids."""

import os
import subprocess

from rig import Server, eventually, free_port

NEW_CERTIFICATE = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"


def test_the_list_and_the_flags_give_each_camera_its_identity(spawn, codi, tmp_path):
    port, log = free_port(), tmp_path / "broker.log"
    for name in ("broker", "site"):
        command = f"{NEW_CERTIFICATE} -keyout {name}.key -out {name}.pem -subj /CN=127.0.0.1/O={name}"
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "mosquitto.conf").write_text(
        f"user root\nlog_dest file {log}\nlistener {port} 127.0.0.1\nallow_anonymous true\n"
        "certfile broker.pem\nkeyfile broker.key\ncafile site.pem\nrequire_certificate true\n"
    )
    spawn("mosquitto", "-c", "mosquitto.conf", env={"PATH": os.environ["PATH"] + ":/usr/sbin"})

    def connects_as(ids, cameras, keys, *flags):
        # A camera that cannot start is published too, and loads no model.
        camera = 'uri = "absent.mp4"\nscene-file = "absent.toml"\n'
        (tmp_path / "cameras.toml").write_text(
            f'version = 1\n[publish]\nmqtt-uri = "mqtts://127.0.0.1:{port}"\n'
            + f'mqtt-ca-file = "broker.pem"\n{keys}\n'
            + "".join(f'[[camera]]\nname = "{name}"\n{camera}' for name in cameras)
        )
        server = Server(spawn, codi, tmp_path, *flags)
        eventually(lambda: all(f" as {client} (" in log.read_text() for client in ids))
        server.process.terminate()
        assert server.process.wait() == 0

    keys = 'mqtt-client-id = "site"\nmqtt-cert-file = "site.pem"\nmqtt-key-file = "site.key"'
    connects_as(["site"], ["north"], keys)
    connects_as(["site-north", "site-south"], ["north", "south"], keys)
    flags = ["--mqtt-client-id", "{source}-2", "--mqtt-cert-file", "site.pem", "--mqtt-key-file", "site.key"]
    connects_as(["north-2", "south-2"], ["north", "south"], keys.replace("site.", "broker."), *flags)
