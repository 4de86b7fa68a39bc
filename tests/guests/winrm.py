"""A guest with a WinRM listener: NTLM by pyspnego, and real PowerShell behind it."""

import base64
import os
import re
import secrets
import socket
import ssl
import struct
import tempfile
from dataclasses import dataclass
from functools import cache
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import IO, Any, Literal

import spnego
from spnego.channel_bindings import GssChannelBindings
from spnego.exceptions import SpnegoError

from . import certificates, programs
from .machine import Machine
from .shells import Shells, action_of

PASSWORD = f"ü'\"$&<{secrets.token_urlsafe(8)}"
_SOAP = "application/soap+xml;charset=UTF-8"
_PROTOCOL = "application/HTTP-SPNEGO-session-encrypted"
_MULTIPART = f'multipart/encrypted;protocol="{_PROTOCOL}";boundary="Encrypted Boundary"'
_END = b"--Encrypted Boundary--\r\n"

FaultKind = Literal["silence", "drop", "restart"]


@cache
def _accounts() -> IO[bytes]:
    """pyspnego takes its accounts from one file for the whole process."""
    file = tempfile.NamedTemporaryFile()  # noqa: SIM115 (lives as long as the process)
    for account in (":Administrator", "CORP:alice", ":alice@corp.example"):
        file.write(f"{account}:{PASSWORD}\n".encode())
    file.flush()
    os.environ["NTLM_USER_FILE"] = file.name
    return file


def _sealed_head(length: int) -> bytes:
    return (
        f"--Encrypted Boundary\r\n\tContent-Type: {_PROTOCOL}\r\n"
        f"\tOriginalContent: type={_SOAP};Length={length}\r\n"
        "--Encrypted Boundary\r\n\tContent-Type: application/octet-stream\r\n"
    ).encode() + struct.pack("<I", 16)


@dataclass
class Fault:
    kind: FaultKind
    action: str
    skip: int
    times: int


class WinRmGuest(Machine):
    """Like a default Windows, it offers only Negotiate and refuses plain bodies over HTTP. Its
    HTTPS is that of Server 2016, TLS 1.2 with GCM suites, and demands the channel binding."""

    def __init__(self, root: Path, https: bool = False, **certificate: Any) -> None:
        programs.pwsh()
        super().__init__(root)
        _accounts()
        self.install_powershell()
        self.shells = Shells(self)
        self.requests: list[str] = []
        """Every HTTP request: its SOAP action, or `login`."""
        self.schemes = ["Negotiate"]
        """With `Basic`, plain bodies pass too, as winrmcp needs."""
        self.accepts_logins = True
        self.rejected_logins = 0
        self._fault: Fault | None = None
        self._tls: ssl.SSLContext | None = None
        self._hangs_up = False
        self.binding: bytes | None = None
        if https:
            self.ca_cert, self.binding = certificates.issue(root / "listener.pem", **certificate)
            self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._tls.load_cert_chain(root / "listener.pem")
            self._tls.maximum_version = ssl.TLSVersion.TLSv1_2
            self._tls.set_ciphers("ECDHE-RSA-AES256-GCM-SHA384:ECDHE-RSA-AES128-GCM-SHA256")

    def offer_only_cbc_suites(self, alert: bool) -> None:
        """Acts like Server 2012 R2. Without `alert`, it hangs up on a client's first message."""
        assert self._tls
        self._tls.set_ciphers("ECDHE-RSA-AES256-SHA384:ECDHE-RSA-AES128-SHA256")
        self._hangs_up = not alert

    def connection(self, **changes: Any) -> dict[str, Any]:
        """The `connection` input for this guest."""
        tls = {"https": True, "caCert": self.ca_cert} if self._tls else {}
        address = {"type": "winrm", "host": "127.0.0.1", "port": self.port}
        return address | {"user": "Administrator", "password": PASSWORD} | tls | changes

    def fail(self, kind: FaultKind, action: str, skip: int = 0, times: int = 99) -> None:
        """Carries out such requests, and then disturbs them in place of a reply."""
        self._fault = Fault(kind, action, skip, times)

    def fault_for(self, action: str) -> FaultKind | None:
        fault = self._fault
        if not fault or fault.action != action or not fault.times:
            return None
        fault.skip -= 1
        if fault.skip >= 0:
            return None
        fault.times -= 1
        return fault.kind

    def power_off(self) -> None:
        super().power_off()
        self.shells.close_all()

    def serve(self, connection: socket.socket) -> None:
        if self._hangs_up:
            with connection:
                connection.recv(1)
            return
        if self._tls:
            connection = self._tls.wrap_socket(connection, server_side=True)
        with connection:
            _Connection(connection, self)


class _Connection(BaseHTTPRequestHandler):
    """A login holds for one TCP connection."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def __init__(self, connection: socket.socket, guest: WinRmGuest) -> None:
        self.guest = guest
        self.context: spnego.ContextProxy | None = None
        self.had_empty_login = False
        super().__init__(connection, ("127.0.0.1", 0), None)  # type: ignore[arg-type]

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        if self.path != "/wsman" or "Content-Length" not in self.headers:
            return self._reply(404 if self.path != "/wsman" else 411)
        body = self.rfile.read(int(self.headers["Content-Length"]))
        scheme, _, token = self.headers.get("Authorization", "").partition(" ")
        is_basic = scheme == "Basic" and scheme in self.guest.schemes
        challenge = None
        if is_basic:
            admitted = base64.b64decode(token) == f"Administrator:{PASSWORD}".encode()
        else:
            if scheme == "Negotiate" and scheme in self.guest.schemes:
                challenge = self._step(base64.b64decode(token))
            admitted = bool(self.context and self.context.complete)
        if not admitted or not body:
            self.had_empty_login = admitted
            self.guest.requests.append("login")
            offers = [f"Negotiate {challenge}"] if challenge else self.guest.schemes
            return self._reply(200) if admitted else self._reply(401, offers=offers)

        # An empty login announces sealed messages, even under TLS.
        sealed = not is_basic and (not self.guest.binding or self.had_empty_login)
        envelope = self._unseal(body) if sealed else body
        if envelope is None:
            self.guest.requests.append("refused")
            return self._reply(400)
        action = action_of(envelope)
        self.guest.requests.append(action)
        status, reply = self.guest.shells.answer(envelope)
        if fault := self.guest.fault_for(action):
            return self._disturb(fault)
        if sealed:
            return self._reply(status, self._seal(reply), _MULTIPART)
        self._reply(status, reply, _SOAP)

    def _step(self, token: bytes) -> str | None:
        """Takes the next NTLM message, and returns the challenge if one is due."""
        if not self.context or self.context.complete:
            binding = self.guest.binding
            self.context = spnego.server(
                protocol="ntlm",
                options=spnego.NegotiateOptions.use_ntlm,
                channel_bindings=GssChannelBindings(application_data=binding) if binding else None,
            )
        try:
            answer = self.context.step(token)
            if answer or self.guest.accepts_logins:
                return base64.b64encode(answer).decode() if answer else None
        except SpnegoError:
            pass
        self.context = None
        self.guest.rejected_logins += 1
        return None

    def _unseal(self, body: bytes) -> bytes | None:
        assert self.context
        stated = re.search(rb"Length=(\d+)", body)
        if self.headers["Content-Type"] != _MULTIPART or not stated:
            return None
        head = _sealed_head(int(stated[1]))
        payload = body[len(head) : -len(_END)]
        if head + payload + _END != body or len(payload) != 16 + int(stated[1]):
            return None
        try:
            return self.context.unwrap_winrm(payload[:16], payload[16:])
        except SpnegoError:
            return None

    def _seal(self, envelope: bytes) -> bytes:
        assert self.context
        wrapped = self.context.wrap_winrm(envelope)
        return _sealed_head(len(envelope)) + wrapped.header + wrapped.data + _END

    def _disturb(self, fault: FaultKind) -> None:
        self.close_connection = True
        if fault == "restart":
            self.guest.restart()
        elif fault == "silence":
            self.rfile.read()

    def _reply(
        self,
        status: int,
        body: bytes = b"",
        content_type: str = "",
        offers: list[str] | None = None,
    ) -> None:
        self.send_response(status)
        for offer in offers or []:
            self.send_header("WWW-Authenticate", offer)
        if content_type:
            self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
