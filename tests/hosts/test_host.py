import json

import pytest

from harness import Failed, Secret
from harness.stack import read_program
from harness.values import from_state
from migration.recorded import STATES

CLUSTER = "domain-c28"
THUMBPRINT = ":".join(["AB"] * 20)


def host(**more):
    login = {"hostname": "esx9.example.com", "username": "root", "password": "host-password"}
    return login | {"datacenter": "datacenter-1"} | more


def in_cluster(**more):
    return host(datacenter=None, cluster=CLUSTER) | more


def ntp(**settings):
    return [{"ntpd": settings}]


def live(lab, made):
    return lab.object("HostSystem", made.id)


@pytest.mark.parametrize("program", [host(), in_cluster()], ids=["standalone", "in a cluster"])
def test_lifecycle(lab, lifecycle, program):
    key = "AAAAA-BBBBB-CCCCC-DDDDD-EEEEE"
    lab.content.licenseManager.AddLicense(key)
    services = ntp(enabled=True, policy="on", ntpServers=["a.example.com", "b.example.com"])

    def verify(made):
        system, is_updated = live(lab, made), "lockdown" in made.program
        managers = system.configManager
        ntpd = next(s for s in managers.serviceSystem.serviceInfo.service if s.key == "ntpd")
        assert (system.runtime.inMaintenanceMode, ntpd.running) == (is_updated, is_updated)
        assert (system.config.lockdownMode == "lockdownStrict") == is_updated
        assert len(managers.dateTimeSystem.dateTimeInfo.ntpConfig.server) == 2 * is_updated
        assignments = lab.content.licenseManager.licenseAssignmentManager
        (assignment,) = assignments.QueryAssignedLicenses(made.id)
        assert (assignment.assignedLicense.licenseKey == key) == is_updated
        assert isinstance(made.outputs["password"], Secret)

    update = {"maintenance": True, "lockdown": "strict", "services": services, "license": key}
    lifecycle("Host", program, update=update, verify=verify)


def test_it_moves_into_and_out_of_a_cluster(lab, engine):
    made = engine.create("Host", host())
    lab.mark()
    assert "maintenance" not in str(made.up(in_cluster()).preview.warnings)
    assert (live(lab, made).parent._moId, lab.mutations()) == (CLUSTER, ["MoveInto_Task"])

    lab.mark()
    assert made.up(host(clusterManaged=True)).op == "update"
    assert (made.outputs["cluster"], lab.mutations()) == ("", [])

    made.up(in_cluster())
    lab.fault("task-error", method="MoveIntoFolder_Task", fault="NotSupported")
    with pytest.raises(Failed, match="leaving the cluster failed"):
        made.up(host())
    assert not live(lab, made).runtime.inMaintenanceMode

    assert "will pass through maintenance mode" in made.up(host()).preview.warnings[0]
    assert engine.import_("Host", "/DC0/host/esx9.example.com").id == made.id


def test_ctrl_c_during_a_move_returns_it_to_service(lab, engine):
    made = engine.create("Host", in_cluster())
    lab.fault("hold", method="MoveIntoFolder_Task")
    running = engine.start(made.up, host(), preview=False)
    lab.wait_for_request("MoveIntoFolder_Task")
    engine.cancel()
    with pytest.raises(Failed, match="cancelled"):
        running.result()
    assert not live(lab, made).runtime.inMaintenanceMode


def test_the_next_update_ends_the_maintenance_of_a_move_and_no_other(lab, engine):
    made = engine.create("Host", in_cluster())
    lab.fault("task-error", method="ExitMaintenanceMode_Task", fault="Timedout")
    with pytest.raises(Failed, match="leaving maintenance mode failed"):
        made.up(host())
    made.refresh()
    assert "still in maintenance mode" in made.state.init_errors[0]
    made.up(host())
    assert not live(lab, made).runtime.inMaintenanceMode

    lab.wait(live(lab, made).EnterMaintenanceMode_Task(0))
    made.up(in_cluster())
    assert live(lab, made).runtime.inMaintenanceMode


def test_only_a_new_address_disturbs_a_connected_host(lab, engine):
    made = engine.create("Host", host())
    lab.mark()
    made.up(host(password="rotated", thumbprint=THUMBPRINT))
    assert lab.mutations() == []

    done = made.up(host(hostname="esx10.example.com"))
    assert "will be disconnected and reconnected" in done.preview.warnings[0]
    assert (live(lab, made).name, made.outputs["connected"]) == ("esx10.example.com", True)


def test_a_host_is_connected_again_when_its_new_address_or_its_removal_fails(lab, engine):
    made = engine.create("Host", in_cluster())
    lab.control("POST", "/host-login", name="esx10.example.com", password="another")
    with pytest.raises(Failed, match="check username and password"):
        made.up(in_cluster(hostname="esx10.example.com"))
    assert live(lab, made).runtime.connectionState == "connected"

    lab.fault("task-error", method="Destroy_Task", fault="ResourceInUse")
    with pytest.raises(Failed, match="deleting failed"):
        made.destroy()
    assert live(lab, made).runtime.connectionState == "connected"


def test_a_disconnected_host_keeps_its_settings_until_it_is_back(lab, engine):
    program = host(connected=False, lockdown="normal")
    made = engine.create("Host", program)
    assert live(lab, made).runtime.connectionState == "disconnected"
    assert made.refresh().op == "same"
    with pytest.raises(Failed, match="lockdown cannot change while the host is disconnected"):
        made.up(program | {"lockdown": "strict"})

    lab.control("POST", "/host-login", name="esx9.example.com", password="new-password")
    with pytest.raises(Failed, match="check username and password"):
        made.up(host(lockdown="strict"))
    assert made.outputs["lockdown"] == "normal"
    made.up(host(lockdown="strict", password="new-password"))
    assert live(lab, made).config.lockdownMode == "lockdownStrict"


def test_new_time_servers_restart_the_client_and_dropping_them_all_leaves_it(lab, engine):
    made = engine.create("Host", host(services=ntp(enabled=True, ntpServers=["a.example.com"])))
    lab.mark()
    made.up(host(services=ntp(enabled=True, ntpServers=["b.example.com"])))
    made.up(host())
    assert lab.mutations() == ["UpdateDateTimeConfig", "RestartService"]


def test_a_host_with_machines_is_not_removed(lab, engine):
    with pytest.raises(Failed, match="virtual machines, such as DC0_H0_VM0"):
        engine.import_("Host", "host-21").destroy()
    assert lab.mutations() == []


def test_refusals_name_the_property(lab, engine):
    lab.control("POST", "/host-login", name="esx9.example.com", thumbprint=THUMBPRINT)
    cases = [
        (host(), f"thumbprint: vCenter does not trust the host.*{THUMBPRINT}"),
        (host(thumbprint=THUMBPRINT), "check username and password"),
        (host(hostname="DC0_H0"), "pulumi import .* 'host-21'"),
        (host(datacenter=None), "datacenter is missing"),
        (in_cluster(cluster="DC0_C0"), "cluster must be the id of a cluster"),
        (host(cluster=CLUSTER), "datacenter cannot be set together with cluster"),
    ]
    with engine.shared():
        for program, message in cases:
            with pytest.raises(Failed, match=message):
                engine.create("Host", program)
    assert "host-password" not in str(engine.logs)


def recorded(state):
    """Each recorded host's entry, with its program."""
    path = STATES / "clusters-rules" / state
    resources = read_program(path.parent / "Pulumi.yaml")["resources"]
    for entry in json.loads(path.read_text())["deployment"]["resources"]:
        if entry["type"].endswith(":Host"):
            program = resources[entry["urn"].rpartition("::")[2]]["properties"]
            stored = from_state(entry["inputs"])
            resolved = {
                k: stored[k] for k in ("cluster", "datacenter", "password") if program.get(k)
            }
            yield entry, program | resolved


def test_a_host_that_the_bridged_provider_imported_takes_its_name_undisturbed(lab, engine):
    entry, program = next(pair for pair in recorded("imported/state.json") if "lockdown" in pair[1])
    made = engine.create("Host", host(lockdown="normal"))
    imported = engine.load(entry | {"id": made.id})
    lab.mark()
    imported.refresh()
    assert imported.up(program).op == "same"
    imported.up(host(lockdown="normal"))
    assert (imported.outputs["hostname"], lab.mutations()) == ("esx9.example.com", [])
