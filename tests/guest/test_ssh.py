"""Logging in over SSH."""

import subprocess

import pytest

from guests import SshGuest, generate_key
from harness import Failed, wait_until


@pytest.mark.parametrize(
    ("kind", "passphrase", "flags"),
    [("ed25519", "open sesame", []), ("ecdsa", "", []), ("rsa", "", ["-b", "2048", "-m", "PEM"])],
)
def test_keys(ssh, run, tmp_path, kind, passphrase, flags):
    ssh.authorize(generate_key(tmp_path / "key", kind, passphrase, *flags))
    key = {"privateKey": (tmp_path / "key").read_text(), "privateKeyPassword": passphrase or None}
    run(ssh, "true", key)
    assert f"ssh2: {kind.upper()}" in ssh.log()
    if passphrase:
        with pytest.raises(Failed, match="privateKey cannot be read"):
            run(ssh, "true", key | {"privateKeyPassword": "wrong"})


def test_password(ssh, run):
    run(ssh, "true", {"privateKey": None, "password": ssh.password})
    assert "Accepted password" in ssh.log()


def test_agent(ssh, new_engine, cleanup):
    path = ssh.root / "agent"
    agent = subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=subprocess.DEVNULL)
    cleanup.callback(agent.wait)
    cleanup.callback(agent.terminate)
    wait_until(path.exists)
    environment = {"SSH_AUTH_SOCK": str(path)}
    subprocess.run(["ssh-add", "-q", ssh.root / "id"], env=environment, check=True)
    named = {"connection": ssh.connection(privateKey=None, agentSocketPath=str(path))}
    unnamed = {"connection": ssh.connection(privateKey=None)}
    new_engine().create("Ready", named)
    new_engine(env=environment).create("Ready", unnamed)
    with pytest.raises(Failed, match="needs a password, a privateKey or an agentSocketPath"):
        new_engine().create("Ready", unnamed)


def test_a_jump_host_is_used_and_pinned(ssh, start_guest, run):
    jump = start_guest(SshGuest)
    proxy = {"proxy": jump.connection(privateKey=None, password=jump.password)}
    command = run(ssh, "pwd", proxy, delete="true")
    assert command.outputs["stdout"] == str(ssh.home) and "Accepted password" in jump.log()
    jump.renew_host_keys()
    with pytest.raises(Failed, match=r"jump host .* set connection\.proxy\.hostKey"):
        command.destroy()


def test_a_declared_host_key_is_checked_before_any_credential_is_sent(ssh, run, tmp_path):
    with pytest.raises(Failed, match="not the one declared"):
        run(ssh, "true", {"hostKey": generate_key(tmp_path / "other")})
    assert "Accepted" not in ssh.log()
    # It is not the key that the server would show first.
    run(ssh, "true", {"hostKey": f"[127.0.0.1]:{ssh.port} {ssh.host_keys['ecdsa']} comment"})


def test_the_first_host_key_is_pinned(ssh, run):
    command = run(ssh, "true", delete="touch deleted")
    assert command.outputs["hostKey"] == ssh.host_keys["ed25519"]
    ssh.renew_host_keys()
    with pytest.raises(Failed, match="not the one pinned at first use") as error:
        command.destroy()
    assert ssh.host_keys["ed25519"] in str(error.value) and not (ssh.home / "deleted").exists()
    command.up(command.program | {"connection": ssh.connection(hostKey=ssh.host_keys["ed25519"])})
    command.destroy()
    assert (ssh.home / "deleted").exists()


def test_many_resources_try_a_wrong_password_once_between_them(ssh, run, engine):
    def attempt(_):
        with pytest.raises(Failed, match="rejected the password") as error:
            run(ssh, "true", {"privateKey": None, "password": "not-the-one"}, timeout=4)
        assert "not-the-one" not in str(error.value)

    engine.parallel(attempt, range(3))
    assert ssh.log().count("Failed password") == 1


def test_a_server_that_runs_something_else_is_no_success(ssh, run):
    ssh.settings["ForceCommand"] = "echo Please login as ubuntu"
    with pytest.raises(Failed, match=r"`sh` did not start.*Please login as ubuntu"):
        run(ssh, "true", timeout=3)


def test_what_a_login_prints_is_no_part_of_the_output(ssh, run):
    ssh.settings["ForceCommand"] = 'printf "welcome\\nback"; sh -c "$SSH_ORIGINAL_COMMAND"'
    assert run(ssh, "echo hello").outputs["stdout"] == "hello"
