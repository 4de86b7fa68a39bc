"""The remote shell service of [MS-WSMV], with the limits of a default Windows."""

import base64
import os
import re
import signal
import subprocess
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO
from xml.etree.ElementTree import Element, fromstring
from xml.sax.saxutils import escape

from .machine import Machine, in_background

SHELL = "http://schemas.microsoft.com/wbem/wsman/1/windows/shell"
NAMESPACES = {
    "s": "http://www.w3.org/2003/05/soap-envelope",
    "a": "http://schemas.xmlsoap.org/ws/2004/08/addressing",
    "w": "http://schemas.dmtf.org/wbem/wsman/1/wsman.xsd",
    "x": "http://schemas.xmlsoap.org/ws/2004/09/transfer",
    "rsp": SHELL,
}
MAX_ENVELOPE = 153_600
MAX_COMMAND_LINE = 8191
MAX_SHELLS = 30
MAX_COMMANDS_PER_SHELL = 15
# A program that writes more than this while nobody receives is blocked.
MAX_UNREAD = 64 << 10
# Linux keeps eight bits of an exit code. These are the ones that mean "restart" on Windows.
WIDE_EXIT_CODES = {3010 % 256: 3010, 1641 % 256: 1641}


@dataclass
class SoapFault(Exception):
    subcode: str
    code: int
    text: str


TIMED_OUT = SoapFault("TimedOut", 2150858793, "The operation did not end within OperationTimeout.")


def _find(parent: Element, path: str) -> Element:
    element = parent.find(path, NAMESPACES)
    if element is None:
        raise SoapFault("SchemaValidationError", 2150858817, f"The request lacks {path}.")
    return element


def _text(parent: Element, path: str) -> str:
    return _find(parent, path).text or ""


def _seconds(duration: str) -> float:
    units = {"H": 3600, "M": 60, "S": 1}
    return sum(float(count) * units[unit] for count, unit in re.findall(r"([\d.]+)(\w)", duration))


def action_of(envelope: bytes) -> str:
    return _text(fromstring(envelope), "s:Header/a:Action").rpartition("/")[2]


class Process:
    def __init__(self, line: str, machine: Machine) -> None:
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", f"exec {line}"],
            cwd=machine.home,
            env=machine.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self._changed = threading.Condition()
        self._unread = {"stdout": b"", "stderr": b""}
        self._open_streams = 2
        self._killed = False
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        in_background(self._read, "stdout", self._process.stdout)
        in_background(self._read, "stderr", self._process.stderr)

    def _read(self, name: str, pipe: IO[bytes]) -> None:
        with pipe:
            while data := os.read(pipe.fileno(), MAX_UNREAD):
                with self._changed:
                    self._unread[name] += data
                    self._changed.notify_all()
                    self._changed.wait_for(
                        lambda: self._killed or len(self._unread[name]) < MAX_UNREAD
                    )
        self._process.wait()
        with self._changed:
            self._open_streams -= 1
            self._changed.notify_all()

    def _write(self, data: bytes, end: bool) -> None:
        assert self._process.stdin
        self._process.stdin.write(data)
        self._process.stdin.flush()
        if end:
            self._process.stdin.close()

    def send(self, data: bytes, end: bool, timeout: float) -> None:
        """As on Windows, a Send that times out is still applied, and until then others fail."""
        if self._writing and not self._writing.done():
            raise SoapFault("InternalError", 170, "The requested resource is in use.")
        try:
            self._writing = self._writer.submit(self._write, data, end)
            self._writing.result(timeout)
        except TimeoutError:
            raise TIMED_OUT from None
        except (OSError, ValueError, RuntimeError):
            raise SoapFault("InternalError", 232, "The pipe is being closed.") from None

    def receive(self, limit: int, timeout: float) -> tuple[dict[str, bytes], int | None]:
        """Up to `limit` bytes of each stream, and the exit code once all has been read."""
        with self._changed:
            unread = self._unread
            if not self._changed.wait_for(
                lambda: any(unread.values()) or not self._open_streams, timeout
            ):
                raise TIMED_OUT
            taken = {name: data[:limit] for name, data in unread.items() if data}
            unread.update({name: data[limit:] for name, data in unread.items()})
            self._changed.notify_all()
            done = not self._open_streams and not any(unread.values())
        code = self._process.returncode
        return taken, WIDE_EXIT_CODES.get(code, code) if done else None

    def kill(self) -> None:
        if self._open_streams:
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._writer.shutdown(wait=False)
        with self._changed:
            self._killed = True
            self._changed.notify_all()


@dataclass
class Shell:
    processes: dict[str, Process] = field(default_factory=dict)


class Shells:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.open: dict[str, Shell] = {}
        self.longest_wait = 60.0
        """Shortens the client's OperationTimeout."""
        self.translate: Callable[[str], str] = lambda line: line
        """Turns a line for cmd.exe into one for sh."""
        self.sends_to_lose = 0
        """So many Sends time out, and their input never arrives."""
        self.envelopes: list[bytes] = []

    def close_all(self) -> None:
        while self.open:
            for process in self.open.popitem()[1].processes.values():
                process.kill()

    def answer(self, envelope: bytes) -> tuple[int, bytes]:
        self.envelopes.append(envelope)
        request = fromstring(envelope)
        action = _text(request, "s:Header/a:Action")
        try:
            if len(envelope) > MAX_ENVELOPE:
                raise SoapFault("EncodingLimit", 2150858819, "The request exceeds MaxEnvelopeSize.")
            if _text(request, "s:Header/w:ResourceURI") != f"{SHELL}/cmd":
                raise SoapFault("DestinationUnreachable", 2150858810, "No such resource URI.")
            status, body = 200, self._perform(action.rpartition("/")[2], request)
        except SoapFault as fault:
            status, action = 500, "http://schemas.dmtf.org/wbem/wsman/1/wsman/fault"
            body = (
                "<s:Fault><s:Code><s:Value>s:Receiver</s:Value>"
                f"<s:Subcode><s:Value>w:{fault.subcode}</s:Value></s:Subcode></s:Code>"
                f'<s:Reason><s:Text xml:lang="en-US">{escape(fault.text)}</s:Text></s:Reason>'
                '<s:Detail><f:WSManFault xmlns:f="http://schemas.microsoft.com/wbem/wsman/1/'
                f'wsmanfault" Code="{fault.code}"/></s:Detail></s:Fault>'
            )
        else:
            action += "Response"
        prefixes = "".join(f' xmlns:{prefix}="{uri}"' for prefix, uri in NAMESPACES.items())
        relates_to = _text(request, "s:Header/a:MessageID")
        reply = (
            f"<s:Envelope{prefixes}><s:Header><a:Action>{action}</a:Action>"
            f"<a:MessageID>uuid:{uuid.uuid4()}</a:MessageID><a:RelatesTo>{relates_to}</a:RelatesTo>"
            f"</s:Header><s:Body>{body}</s:Body></s:Envelope>"
        )
        return status, reply.encode()

    def _perform(self, action: str, request: Element) -> str:
        if action == "Create":
            return self._create()
        shell_id = _text(request, "s:Header/w:SelectorSet/w:Selector[@Name='ShellId']")
        shell = self.open.get(shell_id)
        if shell is None:
            raise SoapFault("InvalidSelectors", 2150858843, "The shell was not found.")
        if action == "Command":
            return self._command(shell, _find(request, "s:Body/rsp:CommandLine"))
        if action == "Delete":
            for each in self.open.pop(shell_id).processes.values():
                each.kill()
            return ""

        target = _find(request, "s:Body//*[@CommandId]")
        command_id = target.attrib["CommandId"]
        process = shell.processes.get(command_id)
        if process is None:
            raise SoapFault("InvalidSelectors", 2150858843, "The command was not found.")
        timeout = min(_seconds(_text(request, "s:Header/w:OperationTimeout")), self.longest_wait)
        if action == "Send":
            if self.sends_to_lose:
                self.sends_to_lose -= 1
                raise TIMED_OUT
            end = target.get("End", "").lower() == "true"
            process.send(base64.b64decode(target.text or ""), end, timeout)
            return "<rsp:SendResponse/>"
        if action == "Signal":
            process.kill()
            return "<rsp:SignalResponse/>"
        limit = (int(_text(request, "s:Header/w:MaxEnvelopeSize")) - 4096) * 3 // 8
        return _receive_response(command_id, *process.receive(limit, timeout))

    def _create(self) -> str:
        if len(self.open) >= MAX_SHELLS:
            raise SoapFault("QuotaLimit", 2150859173, "This user has too many shells.")
        shell_id = str(uuid.uuid4()).upper()
        self.open[shell_id] = Shell()
        return (
            "<x:ResourceCreated><a:ReferenceParameters><w:SelectorSet>"
            f'<w:Selector Name="ShellId">{shell_id}</w:Selector>'
            "</w:SelectorSet></a:ReferenceParameters></x:ResourceCreated>"
            f"<rsp:Shell><rsp:ShellId>{shell_id}</rsp:ShellId></rsp:Shell>"
        )

    def _command(self, shell: Shell, words: Element) -> str:
        line = " ".join(word.text or "" for word in words)
        if len(line) > MAX_COMMAND_LINE:
            raise SoapFault("InternalError", 2147942606, "The command line is too long.")
        if len(shell.processes) >= MAX_COMMANDS_PER_SHELL:
            raise SoapFault("QuotaLimit", 0x803381A6, "This user has too many operations.")
        command_id = str(uuid.uuid4()).upper()
        shell.processes[command_id] = Process(self.translate(line), self._machine)
        return (
            f"<rsp:CommandResponse><rsp:CommandId>{command_id}</rsp:CommandId>"
            "</rsp:CommandResponse>"
        )


def _receive_response(command_id: str, output: dict[str, bytes], exit_code: int | None) -> str:
    streams = "".join(
        f'<rsp:Stream Name="{name}" CommandId="{command_id}">'
        f"{base64.b64encode(data).decode()}</rsp:Stream>"
        for name, data in output.items()
    )
    state = "Running" if exit_code is None else "Done"
    code = "" if exit_code is None else f"<rsp:ExitCode>{exit_code}</rsp:ExitCode>"
    return (
        f'<rsp:ReceiveResponse>{streams}<rsp:CommandState CommandId="{command_id}" '
        f'State="{SHELL}/CommandState/{state}">{code}</rsp:CommandState></rsp:ReceiveResponse>'
    )
