"""Logging in over WinRM, and the test listener itself."""

import hashlib
import ssl
from xml.etree.ElementTree import fromstring

import pytest
import winrm as pywinrm
from winrm.exceptions import InvalidCredentialsError, WinRMError, WinRMTransportError

from guests import WinRmGuest
from guests.shells import action_of
from harness import Failed, wait_until


@pytest.fixture
def log_in(engine):
    """Logs in and starts a program that is cheaper than PowerShell."""

    def attempt(guest, timeout=60, **changes):
        guest.install("powershell.exe", "cat >/dev/null")
        engine.create("Ready", {"connection": guest.connection(**changes), "timeout": timeout})

    return attempt


@pytest.mark.parametrize("https", [False, True])
def test_pywinrm_can_use_the_listener_and_meets_its_limits(start_guest, https, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    guest = start_guest(WinRmGuest, https=https)

    def session(password=None, **options):
        url = f"{'https' if https else 'http'}://127.0.0.1:{guest.port}/wsman"
        login = ("CORP\\alice", password or guest.connection()["password"])
        trust = guest.root / "ca.pem"
        trust.write_text(guest.ca_cert if https else "")
        return pywinrm.Session(url, login, transport="ntlm", ca_trust_path=str(trust), **options)

    result = session().run_cmd("sh -c 'echo out; echo err >&2; exit 3'")
    assert (result.std_out, result.std_err, result.status_code) == (b"out\n", b"err\n", 3)
    with pytest.raises(InvalidCredentialsError):
        session("wrong").run_cmd("true")
    with pytest.raises(WinRMError, match="too long"):
        session().run_cmd("true " + "x" * 9000)
    with pytest.raises(WinRMError, match="MaxEnvelopeSize"):
        session().run_cmd("true " + "x" * 160_000)
    if not https:
        with pytest.raises(WinRMTransportError, match="400"):
            session(message_encryption="never").run_cmd("true")


@pytest.mark.parametrize("user", [None, ".\\Administrator", "CORP\\alice", "alice@corp.example"])
def test_case_40_local_and_domain_accounts_with_sealed_messages(winrm, log_in, user):
    log_in(winrm, user=user)
    assert winrm.requests == ["login", "login", "Create", "Command", "Send", "Receive", "Delete"]


def test_case_40_the_error_names_the_schemes_offered(winrm, log_in):
    winrm.schemes = ["Kerberos", "CredSSP"]
    with pytest.raises(Failed, match="it offers: Kerberos, CredSSP"):
        log_in(winrm)


def test_https_with_a_channel_binding(start_guest, log_in):
    guest, other = (start_guest(WinRmGuest, https=True) for _ in range(2))
    log_in(guest)
    log_in(guest, caCert=None, insecure=True)
    guest.requests.clear()
    for untrusted in ({"caCert": None}, {"caCert": other.ca_cert}, {"host": "localhost"}):
        with pytest.raises(Failed, match=r"TLS handshake.*connection\.caCert"):
            log_in(guest, timeout=2, **untrusted)
    assert guest.requests == []
    # As when something in between ends the TLS connection.
    guest.binding = other.binding
    with pytest.raises(Failed, match="rejected the password"):
        log_in(guest, timeout=2)


@pytest.mark.parametrize("self_signed", [False, True])
def test_a_certificate_may_name_the_host_only_in_its_subject(start_guest, log_in, self_signed):
    def start(**certificate):
        defaults = {"self_signed": self_signed, "common_name": "localhost"}
        return start_guest(WinRmGuest, https=True, **defaults | certificate)

    guest, other = (start(alternative_name=False) for _ in range(2))
    log_in(guest, host="localhost")
    for refused, changes in [
        (guest, {"host": "127.0.0.1"}),
        (guest, {"host": "localhost", "caCert": other.ca_cert}),
        (start(alternative_name=True), {"host": "localhost"}),
        (start(alternative_name=False, expired=True), {"host": "localhost"}),
    ]:
        with pytest.raises(Failed, match=r"TLS handshake.*connection\.caCert"):
            log_in(refused, timeout=2, **changes)


@pytest.mark.parametrize("alert", [False, True])
def test_a_guest_with_only_cbc_suites_is_told_the_way_on(start_guest, log_in, alert):
    guest = start_guest(WinRmGuest, https=True)
    guest.offer_only_cbc_suites(alert)
    with pytest.raises(Failed, match=r"TLS handshake.*2012 R2.*unset connection\.https") as failure:
        log_in(guest, timeout=3)
    # A connection that merely breaks may be a restart, so it is retried.
    assert ("timed out" in str(failure.value)) != alert


def test_a_wrong_password_is_not_tried_in_quick_succession(winrm, log_in):
    with pytest.raises(Failed, match=r'rejected the password of "Administrator" \(try 1 of 4\)'):
        log_in(winrm, timeout=4, password="wrong")
    assert winrm.rejected_logins == 1


def test_case_21_a_command_waits_out_the_first_boot(winrm, run, engine):
    winrm.up = winrm.accepts_logins = False
    running = engine.start(run, winrm, "'ran' >>runs")
    wait_until(lambda: winrm.turned_away > 1)
    winrm.up = True
    engine.wait_for_status("waiting to log in: the guest rejected the password")
    winrm.accepts_logins = True
    running.result()
    assert (winrm.home / "runs").read_text() == "ran\n"


def shapes(envelopes):
    """Each action's elements, with their attributes and the names of options."""
    return {
        (action_of(envelope), element.tag, name.rpartition("}")[2], name == "Name" and value)
        for envelope in envelopes
        for element in fromstring(envelope).iter()
        for name, value in [("", ""), *element.attrib.items()]
    }


def test_case_121_over_https_it_sends_what_pywinrm_sends(start_guest, log_in, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    guest = start_guest(WinRmGuest, https=True)
    log_in(guest)
    assert guest.requests == ["login", "Create", "Command", "Send", "Receive", "Delete"]
    ours, guest.shells.envelopes = shapes(guest.shells.envelopes), []

    (guest.root / "ca.pem").write_text(guest.ca_cert)
    client = pywinrm.Protocol(
        f"https://127.0.0.1:{guest.port}/wsman",
        "ntlm",
        "Administrator",
        guest.connection()["password"],
        ca_trust_path=str(guest.root / "ca.pem"),
    )
    shell = client.open_shell(codepage=65001)
    command = client.run_command(shell, "powershell.exe", ["-NoProfile"], console_mode_stdin=False)
    client.send_command_input(shell, command, b"input", end=True)
    client.get_command_output(shell, command)
    client.close_shell(shell)
    # pypsrp sends this option, in an OptionSet.
    extra = {(action, name) for action, _, _, name in ours - shapes(guest.shells.envelopes)}
    assert extra == {("Receive", False), ("Receive", "WSMAN_CMDSHELL_OPTION_KEEPALIVE")}


def test_case_121_a_new_connection_logs_in_with_the_request_that_is_due(start_guest, run):
    guest = start_guest(WinRmGuest, https=True)
    guest.fail("drop", "Receive", times=1)
    run(guest, "'ran' >>runs")
    assert guest.requests[:7] == [
        "login",
        "Create",
        "Command",
        "Send",
        "Receive",
        "login",
        "Receive",
    ]
    assert (guest.home / "runs").read_text() == "ran\n"


def test_case_126_a_certificate_names_the_host_and_we_dial_its_address(start_guest, log_in):
    certificate = {"self_signed": True, "common_name": "APP-1", "alternative_name": False}
    guest = start_guest(WinRmGuest, https=True, **certificate)
    der = ssl.PEM_cert_to_DER_cert(guest.ca_cert)
    log_in(guest, serverName="app-1")
    for thumbprint in (
        hashlib.sha1(der).hexdigest().upper(),
        hashlib.sha256(der).digest().hex(":"),
    ):
        log_in(guest, caCert=None, thumbprint=thumbprint)
    guest.requests.clear()
    for changes, message in [
        ({}, "connection.serverName"),
        ({"serverName": "app-2"}, "connection.serverName"),
        ({"caCert": None, "thumbprint": "0" * 40}, "not the one that connection.thumbprint names"),
    ]:
        with pytest.raises(Failed, match=message):
            log_in(guest, timeout=2, **changes)
    assert guest.requests == []
