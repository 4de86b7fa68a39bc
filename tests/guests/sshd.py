"""A guest with OpenSSH's server, started for each connection as inetd would."""

import os
import secrets
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from . import programs
from .machine import Machine, hang_up, in_background

USER = "tester"


def generate_key(path: Path, kind: str = "ed25519", passphrase: str = "", *flags: str) -> str:
    """Writes a key pair and returns the public half."""
    keygen = programs.debian("usr/bin/ssh-keygen")
    command = [str(keygen), "-q", "-t", kind, "-N", passphrase, "-C", "", "-a", "1", *flags]
    subprocess.run([*command, "-f", str(path)], check=True)
    return path.with_suffix(".pub").read_text().strip()


@dataclass
class Fault:
    kind: Literal["silence", "drop", "restart"]
    after_bytes: int
    times: int


class SshGuest(Machine):
    """Its one account exists only for this server, through nss_wrapper."""

    def __init__(
        self, root: Path, windows: bool = False, relay: bool = True, busybox: bool = False
    ) -> None:
        self._sshd = programs.debian("usr/sbin/sshd")
        wrapper = programs.debian("usr/lib/*/libnss_wrapper.so")
        super().__init__(root)
        self._relay = relay
        self._fault: Fault | None = None
        self.password = secrets.token_urlsafe()
        self.host_keys: dict[str, str] = {}
        self.renew_host_keys()
        self.authorize(generate_key(root / "id"))
        if windows:
            self.install_powershell()
        if busybox:
            self.use_busybox()
        if os.getuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        hashed = subprocess.check_output(
            ["openssl", "passwd", "-6", "-stdin"], input=self.password, text=True
        ).strip()
        (root / "passwd").write_text(
            f"{USER}:x:{os.getuid()}:{os.getgid()}::{self.home}:/bin/sh\n"
            "sshd:x:65534:65534::/run/sshd:/bin/false\n"
        )
        (root / "shadow").write_text(f"{USER}:{hashed}:19000:0:99999:7:::\n")
        (root / "group").write_text(f"{USER}:x:{os.getgid()}:\n")
        self._server_environment = {"LD_PRELOAD": str(wrapper)} | {
            f"NSS_WRAPPER_{name.upper()}": str(root / name)
            for name in ("passwd", "shadow", "group")
        }
        variables = " ".join(f'"{name}={value}"' for name, value in self.environment.items())
        self.settings = {
            "AuthorizedKeysFile": str(root / "authorized_keys"),
            "PermitRootLogin": "yes",
            "PermitOpen": "127.0.0.1:*",
            "StrictModes": "no",
            "KbdInteractiveAuthentication": "no",
            "SetEnv": variables,
            "Subsystem": "sftp internal-sftp",
            "VersionAddendum": "OpenSSH_for_Windows" if windows else "none",
        }

    def connection(self, **changes: Any) -> dict[str, Any]:
        """The `connection` input for this guest."""
        key = (self.root / "id").read_text()
        return {"host": "127.0.0.1", "port": self.port, "user": USER, "privateKey": key} | changes

    def use_powershell_as_shell(self) -> None:
        """As with the setting DefaultShell of OpenSSH for Windows."""
        self.settings["ForceCommand"] = 'powershell -NoProfile -c "$SSH_ORIGINAL_COMMAND"'

    def authorize(self, public_key: str) -> None:
        with (self.root / "authorized_keys").open("a") as keys:
            keys.write(public_key + "\n")

    def renew_host_keys(self) -> None:
        for kind in ("ed25519", "ecdsa"):
            (self.root / f"host_{kind}").unlink(missing_ok=True)
            self.host_keys[kind] = generate_key(self.root / f"host_{kind}", kind)

    def log(self) -> str:
        path = self.root / "log"
        return path.read_text() if path.exists() else ""

    def fail(
        self, kind: Literal["silence", "drop", "restart"], after_bytes: int, times: int = 99
    ) -> None:
        """Disturbs each connection on which the client has sent this much."""
        self._fault = Fault(kind, after_bytes, times)

    def serve(self, connection: socket.socket) -> None:
        if not self._relay:
            self._run_server(connection)
            return
        ours, theirs = socket.socketpair()
        with ours, theirs:
            in_background(self._pass_replies, ours, connection)
            in_background(self._pass_requests, connection, ours)
            self._run_server(theirs)

    def _run_server(self, connection: socket.socket) -> None:
        command = [str(self._sshd), "-i", "-f", os.devnull, "-E", str(self.root / "log")]
        command += [f"-h{self.root}/host_{kind}" for kind in self.host_keys]
        command += [f"-o{name} {value}" for name, value in self.settings.items()]
        descriptor = connection.fileno()
        subprocess.run(command, stdin=descriptor, stdout=descriptor, env=self._server_environment)

    def _pass_replies(self, server: socket.socket, client: socket.socket) -> None:
        while data := server.recv(1 << 16):
            client.sendall(data)

    def _pass_requests(self, client: socket.socket, server: socket.socket) -> None:
        passed = 0
        try:
            while data := client.recv(1 << 16):
                passed += len(data)
                if (fault := self._fault) and fault.times and passed > fault.after_bytes:
                    fault.times -= 1
                    if fault.kind == "restart":
                        self.restart()
                    while fault.kind == "silence" and client.recv(1 << 16):
                        pass
                    return
                server.sendall(data)
        finally:
            hang_up(client)
            hang_up(server)
