"""Users and groups of single sign-on."""

import pytest

from harness import Failed, Secret, plain

ALICE = {"name": "alice", "password": "First-pa55<&>"}
CAROL = {"name": "carol", "domain": "example.test"}
STAFF = {"name": "Staff", "domain": "example.test"}
LOCAL_ALICE = {"name": "Alice", "domain": "VSPHERE.LOCAL"}


def accounts(lab):
    return lab.control("GET", "/sso")["accounts"]


def test_user(lab, engine, lifecycle):
    def verify(user):
        live = accounts(lab)["alice@vsphere.local"]
        assert (user.id, user.outputs["domain"]) == ("alice@vsphere.local", "vsphere.local")
        assert isinstance(user.outputs["password"], Secret)
        assert live["Passwords"][-1] == plain(user.program["password"])
        for name in ("firstName", "lastName", "emailAddress", "description"):
            assert live["Details"][name[0].upper() + name[1:]] == (user.program.get(name) or "")

    lifecycle(
        "SsoUser",
        ALICE | {"firstName": "Alice", "description": "R&D"},
        update={
            "firstName": "Al",
            "lastName": "Ng",
            "emailAddress": "al@example.test",
            "description": None,
        },
        drift=lambda user: engine.import_("SsoUser", user.id).up(
            ALICE | {"password": "", "lastName": "X"}
        ),
        verify=verify,
    )
    assert lab.control("GET", "/sso")["sessions"] == 0


def test_a_password_is_sent_only_when_it_changes(lab, engine):
    user = engine.create("SsoUser", ALICE)
    user.up(ALICE | {"firstName": "Alice"})
    with pytest.raises(Failed, match=r"password: .*password policy"):
        user.up(ALICE | {"password": "short"})
    user.up(ALICE | {"password": "Second-pa55"})
    engine.import_("SsoUser", "ALICE").up(ALICE | {"password": "Third-pa55"})
    assert accounts(lab)[user.id]["Passwords"] == [ALICE["password"], "Second-pa55", "Third-pa55"]


def test_group(lab, engine, lifecycle):
    engine.create("SsoUser", ALICE)

    def verify(group):
        live, program = accounts(lab)["ops@vsphere.local"], group.program
        members = program["memberUsers"] + (program.get("memberGroups") or [])
        assert set(live["Members"]) == {f"{m['name']}@{m['domain']}".lower() for m in members}
        assert live["Details"]["Description"] == program["description"]

    def drift(group):
        other_stack = engine.import_("SsoGroup", group.id)
        other_stack.up(group.program)
        other_stack.up(group.program | {"memberUsers": []})

    lifecycle(
        "SsoGroup",
        {"name": "ops", "description": "a", "memberUsers": [LOCAL_ALICE]},
        update={"description": "b", "memberUsers": [CAROL], "memberGroups": [STAFF]},
        drift=drift,
        verify=verify,
    )


def test_members_that_others_added_survive(lab, engine):
    engine.create("SsoUser", ALICE)
    group = engine.create("SsoGroup", {"name": "ops", "memberUsers": [LOCAL_ALICE]})
    engine.import_("SsoGroup", group.id).up(
        {"name": "ops", "memberUsers": [CAROL], "memberGroups": [STAFF]}
    )
    group.refresh()
    assert group.preview().op == "same"
    group.up({"name": "ops"})
    found = engine.invoke("getSsoGroup", {"name": "OPS"})
    assert (found["id"], found["memberUsers"], found["memberGroups"]) == (
        group.id,
        [CAROL],
        [STAFF],
    )
    with pytest.raises(Failed, match=r"memberUsers: Staff@example\.test was not added"):
        group.up({"name": "ops", "memberUsers": [STAFF]})


def test_users_of_other_domains_are_only_read(lab, engine):
    assert engine.invoke("getSsoUser", CAROL)["firstName"] == "Carol"
    with pytest.raises(Failed, match=r"no user carol@vsphere\.local"):
        engine.invoke("getSsoUser", {"name": "carol"})
    with pytest.raises(Failed, match=r"domain: alice@example\.test is not in vsphere\.local"):
        engine.create("SsoUser", ALICE | {"domain": "example.test"})

    engine.create("SsoUser", ALICE | {"name": "carol"})
    with pytest.raises(Failed, match="identity provider"):
        engine.import_("SsoUser", "carol@example.test").destroy()
    with pytest.raises(Failed, match=r"pulumi import .* 'carol@vsphere\.local'"):
        engine.create("SsoUser", ALICE | {"name": "Carol"}, "second")
    assert lab.mutations() == ["CreateLocalPersonUser"]


def test_one_session_serves_until_it_expires_and_a_lost_reply_is_looked_into(lab, engine):
    lab.fault("lost-reply", method="CreateLocalPersonUser")
    with engine.shared():
        user = engine.create("SsoUser", ALICE)
        assert len(lab.requests().of("RequestSecurityToken")) == 1
        lab.control("POST", "/sso/expire")
        assert user.refresh().op == "same"
    assert len(lab.requests().of("RequestSecurityToken")) == 2
    assert lab.mutations() == ["CreateLocalPersonUser"]


def test_the_debug_log_holds_no_password_or_token(lab, new_engine, tmp_path):
    new_engine(lab, clientDebug=True, clientDebugPath=str(tmp_path / "log")).create(
        "SsoUser", ALICE
    )
    log = "".join(path.read_text() for path in (tmp_path / "log").rglob("*.log"))
    assert "CreateLocalPersonUser" in log
    for secret in ("First-pa55", "lab-Passw0rd", f"{lab.user}</NameID>"):
        assert secret not in log


@pytest.mark.lab("-esxi")
def test_esxi_has_no_single_sign_on(engine):
    with pytest.raises(Failed, match="standalone ESXi has no single sign-on"):
        engine.create("SsoGroup", {"name": "ops"})


RESET = "ResetLocalPersonUserPassword"
SECOND = ALICE | {"password": "Second-pa55"}


@pytest.mark.parametrize("fault", ["lost-reply", "reset"])
def test_a_password_is_set_though_its_reply_is_lost(lab, engine, fault):
    user = engine.create("SsoUser", ALICE)
    lab.fault(fault, method=RESET)
    user.up(SECOND)
    live = accounts(lab)[user.id]
    assert (live["Passwords"][-1], live["FailedLogins"]) == (SECOND["password"], 0)
    assert "sentPassword" not in plain(user.outputs["__private"]).get("resource", {})


@pytest.mark.parametrize(
    "rule",
    [
        {"kind": "lost-reply", "method": RESET, "count": 2},
        {"kind": "fault", "fault": "NoPermission", "method": "FindPersonUser", "nth": 2},
    ],
)
def test_a_password_that_a_failed_update_set_is_recognized(lab, engine, rule):
    user = engine.create("SsoUser", ALICE)
    lab.fault(**rule)
    with pytest.raises(Failed):
        user.up(SECOND)
    user.refresh()
    assert isinstance(user.outputs["__private"], Secret)
    user.up(SECOND)
    assert user.preview().op == "same"
    assert accounts(lab)[user.id]["FailedLogins"] == 0


def test_a_refused_password_does_not_lock_the_user_out(lab, engine):
    user = engine.create("SsoUser", ALICE)
    user.up(SECOND)
    lab.fault("lost-reply", method=RESET)
    for _ in range(3):
        with pytest.raises(Failed, match="password policy"):
            user.up(ALICE)
    assert accounts(lab)[user.id]["FailedLogins"] == 1
