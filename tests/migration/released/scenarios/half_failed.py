"""Creations and updates that stopped halfway. VMs and guests have their own files."""

import pytest

from harness import Failed
from harness.resource import Options
from harness.unseen import end_after_failure, end_before_failing_reads
from migration.released.scene import SECRET, scenario

from . import common
from .common import ALICE, BOB, CAROL, CLUSTER


@scenario()
def failed_updates(scene):
    lab = scene.lab
    folder = lab.find("DC0/vm").CreateFolder("team")
    # Bob's grant is made, and then Carol's cannot be removed.
    grants = common.on_folder(folder, ALICE, CAROL)
    grants = scene.create("grants", "EntityPermissions", grants, common.grants(ALICE))
    moved = common.on_folder(folder, ALICE, BOB)
    scene.fail(grants, moved, "fault", method="RemoveEntityPermission", fault="NoPermission")
    assert common.holders(lab, folder) == {ALICE, BOB, CAROL}

    # The password is set, and vCenter refuses to be given the same one again.
    first, second = ({"name": "alice", "password": f"{n}-{SECRET}"} for n in ("First", "Second"))
    user = scene.create("user", "SsoUser", first)
    scene.fail(user, second, "lost-reply", method="ResetLocalPersonUserPassword", count=2)

    # It has left its cluster, and is still in the maintenance mode that the move needed.
    host = scene.create("host", "Host", common.HOST | {"cluster": CLUSTER})
    standalone = common.HOST | {"datacenter": lab.datacenter_id}
    scene.fail(host, standalone, "task-error", method="ExitMaintenanceMode_Task", fault="Timedout")

    @scene.on("finished")
    def the_host_is_back_in_service_and_the_password_is_set():
        assert not lab.object("HostSystem", host.id).runtime.inMaintenanceMode
        account = lab.control("GET", "/sso")["accounts"][user.id]
        assert (account["Passwords"][-1], account["FailedLogins"]) == (second["password"], 0)

    @scene.on("updated")
    def the_added_grant_is_revoked():
        assert common.holders(lab, folder) == {ALICE}

    @scene.on("destroyed")
    def no_grant_is_left():
        assert common.holders(lab, folder) == set()


@scenario()
def unseen_moves(scene):
    """Each move ended after its update had given up, so state has the old place."""
    lab, engine = scene.lab, scene.engine
    file = scene.create("file", "File", common.upload(scene, "a.iso"))
    moved = file.program | {"destinationFile": "b.iso"}
    end_after_failure(lab, engine, "MoveDatastoreFile_Task", lambda: file.up(moved, preview=False))
    disk = scene.create("disk", "VirtualDisk", common.DISK, {"size": 2})
    moved = common.DISK | {"datastore": "LocalDS_1"}
    end_after_failure(lab, engine, "MoveVirtualDisk_Task", lambda: disk.up(moved, preview=False))

    def ours():
        return {name for name in lab.files() if name.endswith(("a.iso", "b.iso", " data.vmdk"))}

    @scene.on("finished")
    def each_is_in_its_new_place():
        assert ours() == {"[LocalDS_0] b.iso", "[LocalDS_1] data.vmdk"}

    @scene.on("destroyed")
    def each_is_deleted_there():
        assert ours() == set()


@scenario()
def stand_in_ids(scene):
    """Objects whose real id could not be read after their creation."""
    lab, engine = scene.lab, scene.engine

    def create(name, token, method, program, update=None):
        resource = scene.declare(name, token, update)
        with pytest.raises(Failed):
            end_before_failing_reads(
                lab, engine, method, lambda: resource.up(program, preview=False), -1
            )
        return resource

    switch = {"name": "core", "datacenterId": lab.datacenter_id}
    create("switch", "DistributedVirtualSwitch", "CreateDVS_Task", switch, {"maxMtu": 9000})
    rule = {"name": "together", "computeClusterId": CLUSTER}
    rule["virtualMachineIds"] = common.stock_vms(lab, "DC0_C0_RP0")
    method = "ReconfigureComputeResource_Task"
    create("rule", "ComputeClusterVmAffinityRule", method, rule, {"enabled": False})
    standalone = common.HOST | {"datacenter": lab.datacenter_id}
    host = create("host", "Host", "AddStandaloneHost_Task", standalone, {"lockdown": "normal"})
    # This ends the compute resource whose id stands in for the host's.
    host.up(common.HOST | {"cluster": CLUSTER}, preview=False)

    def hosts():
        return [h._moId for h in lab.all("HostSystem") if h.name == common.HOST["hostname"]]

    (scene.variables["host.moid"],) = hosts()

    @scene.on("destroyed")
    def the_objects_are_gone():
        assert (hosts(), lab.find("DC0/network/core")) == ([], None)
        assert not lab.object("ClusterComputeResource", CLUSTER).configurationEx.rule


@scenario()
def starting_supervisors(scene):
    lab = scene.lab
    second, third = (common.new_cluster(lab, name) for name in ("second", "third"))
    running = scene.create("running", "SupervisorV2", common.supervisor_v2(third) | {"name": "a"})
    lab.control("POST", "/supervisors", stuck=True)
    programs = {
        "Supervisor": common.SUPERVISOR,
        "SupervisorV2": common.supervisor_v2(second),
        "Namespace": {"name": "team", "supervisor": running.id},
    }
    for token, program in programs.items():
        resource = scene.declare(token, token)
        with pytest.raises(Failed):
            resource.up(program, preview=False, timeouts={"create": 0.5})
        resource.options = Options()

    @scene.on("opened")
    def a_refresh_does_not_take_them_for_finished():
        for token in programs:
            other = scene.copy_of(scene.resources[token])
            other.refresh()
            assert other.state.init_errors, token
        lab.control("POST", "/supervisors", stuck=False)

    @scene.on("finished")
    def nothing_is_enabled_twice():
        assert [name for name in lab.mutations() if "action=enable" in name] == []
