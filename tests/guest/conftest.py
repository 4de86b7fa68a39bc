import itertools

import pytest

from guests import SshGuest, ToolsGuest, WinRmGuest


@pytest.fixture
def start_guest(cleanup, tmp_path_factory):
    base, numbers = tmp_path_factory.mktemp("g"), itertools.count()
    return lambda kind, *args, **options: cleanup.enter_context(
        kind(base / str(next(numbers)), *args, **options)
    )


@pytest.fixture
def ssh(start_guest):
    return start_guest(SshGuest)


@pytest.fixture
def busybox(start_guest):
    return start_guest(SshGuest, busybox=True)


@pytest.fixture
def winrm(start_guest):
    return start_guest(WinRmGuest)


@pytest.fixture
def lab(start_lab):
    return start_lab("-guest-operations")


@pytest.fixture
def tools(start_guest, lab):
    return start_guest(ToolsGuest, lab)


@pytest.fixture
def guest(request):
    """The guest that the test's `guest` parameter names."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def engine(request, new_engine):
    """Has vCenter settings only where the test needs the lab: SSH and WinRM must work without."""
    parameters = getattr(request.node, "callspec", None)
    names = {*request.fixturenames, parameters and parameters.params.get("guest")}
    return new_engine(request.getfixturevalue("lab") if names & {"lab", "tools"} else None)


@pytest.fixture
def run(engine):
    """Creates a Command that shows its output, and returns it."""
    numbers = itertools.count()

    def create(guest, script, connection=None, **inputs):
        inputs = {"connection": guest.connection(**connection or {}), "timeout": 60} | inputs
        inputs = {"logging": "stdoutAndStderr", "create": script} | inputs
        return engine.create("Command", inputs, f"command{next(numbers)}")

    return create
