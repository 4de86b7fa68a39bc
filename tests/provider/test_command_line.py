"""The binary's arguments, and the engines that it serves."""

import socket
import subprocess

import pytest
from pulumi.runtime.proto import provider_pb2 as rpc

from harness import Failed
from harness.checkout import PROVIDER, clean_environment


def run(*arguments):
    command = [PROVIDER, *arguments]
    return subprocess.run(
        command, env=clean_environment(), capture_output=True, text=True, timeout=20
    )


@pytest.mark.parametrize("line", ["docter", "--nope", "doctor --al", "doctor --report"])
def test_a_wrong_argument_gives_the_usage(line):
    done = run(*line.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert line.split()[-1] in done.stderr.splitlines()[0] and "Usage:" in done.stderr


def test_doctor_says_which_variables_it_needs():
    done = run("doctor")
    assert done.returncode == 1 and "set VSPHERE_SERVER" in done.stderr
    assert "VSPHERE_THUMBPRINT" in run("doctor", "--help").stdout


@pytest.mark.parametrize("line", ["", "{0}", "--logtostderr -v=9 --tracing tcp://{0} {0}"])
def test_the_engines_arguments_start_the_server(line):
    with socket.create_server(("127.0.0.1", 0)) as engine:
        arguments = line.format(f"127.0.0.1:{engine.getsockname()[1]}").split()
        with subprocess.Popen([PROVIDER, *arguments], stdout=subprocess.PIPE) as provider:
            port = provider.stdout.readline()
            provider.kill()
    assert port.strip().isdigit()


@pytest.mark.parametrize("flags", [{}, {"sends_old_inputs": True}], ids=["3.73", "3.88"])
def test_case_133_an_engine_that_sends_no_old_inputs_is_refused(new_engine, flags):
    with new_engine().unconfigured() as provider:
        with pytest.raises(Failed, match="needs Pulumi 3.89 or later"):
            provider.call("Configure", rpc.ConfigureRequest(**flags))
        with pytest.raises(Failed, match="not configured"):
            urn = "urn:pulumi:dev::test::vsphere:index/folder:Folder::a"
            provider.call("Delete", rpc.DeleteRequest(urn=urn, id="group-1"))
