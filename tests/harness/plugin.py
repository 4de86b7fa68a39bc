"""One provider process, from its start to its shutdown, as the Pulumi engine runs it."""

import json
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.empty_pb2 import Empty
from google.rpc.status_pb2 import Status
from pulumi.runtime.proto import provider_pb2 as rpc
from pulumi.runtime.proto.provider_pb2_grpc import ResourceProviderStub

from .checkout import PROVIDER, VERSION, built
from .values import Properties, Secret, decode, encode, plain

PROVIDER_URN = "urn:pulumi:dev::test::pulumi:providers:vsphere::default"
CALL_TIMEOUT = 180
_CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_receive_message_length", 400 << 20),
    # A failure carries the resource's state in a header, and the engine's gRPC takes this much.
    ("grpc.max_metadata_size", 16 << 20),
]


@dataclass
class Partial:
    """The `ErrorResourceInitFailed` detail of an error."""

    id: str
    outputs: Properties
    inputs: Properties | None
    reasons: list[str]


@dataclass(eq=False)
class Failed(Exception):
    """The provider refused or failed. `str()` is the message that a user would read."""

    message: str
    call: str
    failures: dict[str, str] = field(default_factory=dict)
    partial: Partial | None = None
    in_preview: bool = False

    def __str__(self) -> str:
        return self.message


class Plugin:
    """A running provider. `call` sends any request of the protocol."""

    def __init__(
        self, engine_address: str, environment: Mapping[str, str], binary: Path = PROVIDER
    ) -> None:
        self.stderr = ""
        self._killed = False
        self._stderr_file = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `close`)
        self.process = subprocess.Popen(
            [built(binary, "build"), engine_address],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self._stderr_file,
        )
        assert self.process.stdout
        port = self.process.stdout.readline().strip()
        if not port.isdigit():
            self.kill()
            self._reap()
            raise AssertionError(f"the provider printed {port!r}, not its port\n{self.stderr}")
        self._channel = grpc.insecure_channel(f"127.0.0.1:{int(port)}", _CHANNEL_OPTIONS)
        self._stub = ResourceProviderStub(self._channel)
        self._engine_address = engine_address

    def call(self, method: str, request: Any) -> Any:
        try:
            response = getattr(self._stub, method)(request, timeout=CALL_TIMEOUT)
        except grpc.RpcError as error:
            raise self._failure(method, error) from None
        if failures := getattr(response, "failures", None):
            reasons: dict[str, str] = {}
            for failure in failures:
                earlier = reasons.get(failure.property)
                reasons[failure.property] = "\n".join(filter(None, [earlier, failure.reason]))
            message = "\n".join(f"{name}: {reason}" for name, reason in reasons.items())
            raise Failed(message, method, failures=reasons)
        return response

    def _failure(self, method: str, error: Any) -> Exception:
        if error.details() == "Deadline Exceeded":  # gRPC's own words, not the provider's
            return AssertionError(f"{method} got no answer in {CALL_TIMEOUT} seconds")
        partial = None
        for key, value in error.trailing_metadata() or ():
            if key != "grpc-status-details-bin":
                continue
            for detail in Status.FromString(value).details:
                if detail.Unpack(found := rpc.ErrorResourceInitFailed()):
                    inputs = decode(found.inputs) if found.HasField("inputs") else None
                    partial = Partial(found.id, decode(found.properties), inputs, [*found.reasons])
        # Where there is such a detail, the engine shows its reasons in place of the message.
        message = "\n".join(partial.reasons) if partial else error.details()
        return Failed(message, method, partial=partial)

    def handshake(self, sends_old_outputs_to_check: bool = True) -> None:
        request = rpc.ProviderHandshakeRequest(
            engine_address=self._engine_address,
            configure_with_urn=True,
            supports_views=True,
            supports_refresh_before_update=True,
            invoke_with_preview=True,
            sends_old_outputs_to_check=sends_old_outputs_to_check,
        )
        self.call("Handshake", request)
        self.call("GetPluginInfo", Empty())

    def configure(self, config: Properties, check: bool, id: str = "") -> None:
        """Refresh and destroy configure from state, without CheckConfig."""
        inputs = {key: _as_setting(value) for key, value in config.items() if value is not None}
        inputs["version"] = VERSION
        if check:
            request = rpc.CheckRequest(
                urn=PROVIDER_URN, olds=encode({}), news=encode(plain(inputs))
            )
            checked = decode(self.call("CheckConfig", request).inputs)
            secrets = {key for key, value in inputs.items() if isinstance(value, Secret)}
            inputs = {k: Secret(plain(v)) if k in secrets else v for k, v in checked.items()}
        configure = rpc.ConfigureRequest(
            args=encode(inputs),
            variables={f"vsphere:config:{k}": _as_setting(v) for k, v in plain(inputs).items()},
            acceptSecrets=True,
            acceptResources=True,
            sends_old_inputs=True,
            sends_old_inputs_to_delete=True,
            urn=PROVIDER_URN,
            id=id,
        )
        self.call("Configure", configure)

    def cancel(self) -> None:
        self.call("Cancel", Empty())

    def kill(self) -> None:
        self._killed = True
        self.process.kill()

    def close(self) -> None:
        """Cancel, an interrupt, and five seconds to leave. A crash or a hang fails the test."""
        fault = None
        if not self._killed:
            try:
                self.cancel()
                self.process.send_signal(signal.SIGINT)
                self.process.wait(5)
            except Failed as failure:
                fault = f"did not acknowledge Cancel: {failure}"
            except subprocess.TimeoutExpired:
                fault = "was still running five seconds after its interrupt"
        self._channel.close()
        self.process.kill()
        self._reap()
        if "panicked at" in self.stderr:
            fault = "panicked"
        assert not fault, f"the provider {fault}\n{self.stderr}"

    def _reap(self) -> None:
        self.process.wait()
        assert self.process.stdout
        self.process.stdout.close()
        with self._stderr_file as file:
            file.seek(0)
            self.stderr = file.read().decode(errors="replace")


def _as_setting(value: Any) -> Any:
    """Provider settings arrive as strings, whatever their type."""
    if isinstance(value, Secret):
        return Secret(_as_setting(value.value))
    return value if isinstance(value, str) else json.dumps(value)
