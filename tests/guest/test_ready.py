import socket

import pytest

from harness import Failed, wait_until


def waiting(guest, **inputs):
    return {"connection": guest.connection(), "timeout": 60} | inputs


@pytest.mark.parametrize("guest", ["ssh", "busybox", "winrm"], indirect=True)
def test_it_waits_for_login_and_then_for_the_port(guest, engine):
    guest.up = False
    with socket.socket() as service:
        service.bind(("127.0.0.1", 0))
        port = service.getsockname()[1]
        running = engine.start(engine.create, "Ready", waiting(guest, port=port))
        wait_until(lambda: guest.turned_away)
        guest.up = True
        engine.wait_for_status(f"nothing listens on port {port}")
        service.listen()
        assert running.result().refresh().op == "same"


def test_a_failure_starts_the_stable_time_again(ssh, engine):
    command = "echo x >>checks; [ $(wc -l <checks) != 2 ]"
    status = engine.resource("Ready").up(waiting(ssh, command=command, stableFor=2)).status
    relapse = status.index("waiting for the guest to be ready: the command exited with code 1")
    assert "ready for 0 of the 2 s" in status[relapse - 1]
    assert "ready for 0 of the 2 s" in status[relapse + 1]
    assert (ssh.home / "checks").read_text().count("x") >= 4


def test_the_timeout_gives_the_last_attempt(ssh, engine):
    with pytest.raises(Failed) as error:
        engine.create("Ready", waiting(ssh, command="echo no route to peer; exit 4", timeout=3))
    for part in ("timed out after 3 s", "Last attempt", "code 4", "no route to peer"):
        assert part in str(error.value)


def test_cloud_init_must_be_done(ssh, engine):
    inputs = waiting(ssh, cloudInit=True)
    # The second line is how it reports warnings.
    ssh.install("cloud-init", 'cat "$HOME/status"\nexit 2')
    (ssh.home / "status").write_text("status: running\n")
    running = engine.start(engine.create, "Ready", inputs)
    engine.wait_for_status('status is "running"')
    (ssh.home / "status").write_text("status: done\nextended_status: degraded done\n")
    running.result()

    (ssh.home / "status").write_text("status: error\nerrors:\n- runcmd failed\n")
    with pytest.raises(Failed, match=r"(?s)cloud-init failed.*runcmd failed"):
        engine.create("Ready", inputs)
    ssh.install("cloud-init", "exit 127")
    with pytest.raises(Failed, match="has no cloud-init"):
        engine.create("Ready", inputs)


def test_a_changed_check_waits_again(ssh, engine):
    ready = engine.create("Ready", waiting(ssh))
    ready.up(waiting(ssh, command="touch checked"))
    assert (ssh.home / "checked").exists()


@pytest.fixture(params=["ssh", "busybox"])
def rhel(request):
    """A guest whose cloud-init answers only root."""
    guest = request.getfixturevalue(request.param)
    guest.demote_user()
    guest.install(
        "cloud-init", '[ "$IS_ROOT" ] || { echo PermissionError >&2; exit 1; }\necho status: done'
    )
    (guest.root / "run/cloud-init").mkdir(parents=True)
    return guest


def test_case_120_the_status_comes_through_sudo_or_from_the_result_file(rhel, engine):
    inputs, folder = waiting(rhel, cloudInit=True), rhel.root / "run/cloud-init"
    engine.create("Ready", inputs)

    rhel.install("sudo", "echo a password is required >&2; exit 1")
    with pytest.raises(Failed, match="does not tell its status to this user"):
        engine.create("Ready", inputs)
    (folder / "status.json").write_text("{}")
    running = engine.start(engine.create, "Ready", inputs)
    engine.wait_for_status('status is "running"')
    (folder / "result.json").write_text('{\n "v1": {\n  "errors": []\n }\n}\n')
    running.result()
    (folder / "result.json").write_text('{"v1": {"errors": ["runcmd failed"]}}')
    with pytest.raises(Failed, match=r"(?s)cloud-init failed.*runcmd failed"):
        engine.create("Ready", inputs)


def test_case_120_disabled_is_hopeless_unless_it_ran_in_this_boot(rhel, engine):
    rhel.install("cloud-init", "echo status: disabled")
    with pytest.raises(Failed, match="cloud-init is disabled"):
        engine.create("Ready", waiting(rhel, cloudInit=True))
    (rhel.root / "run/cloud-init/result.json").write_text('{"v1": {"errors": []}}')
    engine.create("Ready", waiting(rhel, cloudInit=True))
