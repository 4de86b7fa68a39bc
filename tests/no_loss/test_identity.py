"""An object is the one in state only if its server and its own identity match."""

import pytest
from pyVmomi import vim

from harness import Failed, outside


def programs(lab, name):
    return {
        "Folder": {"path": name, "type": "vm", "datacenterId": lab.datacenter_id},
        "ResourcePool": {"name": name, "parentResourcePoolId": lab.pool_id},
        "ComputeCluster": {"name": name, "datacenterId": lab.datacenter_id},
        "Role": {"name": name, "rolePrivileges": ["Datastore.Browse"]},
    }


@pytest.mark.parametrize("is_recorded", [True, False], ids=["recorded", "older state"])
def test_case_95_another_vcenter_keeps_its_objects(lab, start_lab, engine, new_engine, is_recorded):
    other = start_lab()
    ours = [engine.create(*item) for item in programs(lab, "ours").items()]
    theirs = [new_engine(other).create(*item) for item in programs(other, "theirs").items()]
    assert [it.id for it in ours] == [it.id for it in theirs]
    engine.config |= other.config
    other.mark()
    for resource in ours:
        if not is_recorded:
            del resource.outputs["__private"]["server"]
        renamed = programs(lab, "renamed")[resource.token.rpartition(":")[2]]
        commands = [resource.destroy, lambda r=resource, p=renamed: r.up(p)]
        for command in commands + [resource.refresh] * is_recorded:
            with pytest.raises(Failed, match="server"):
                command()
    assert other.mutations() == []


def test_another_address_of_the_same_server_is_fine(lab, engine):
    folder = engine.create("Folder", programs(lab, "a")["Folder"])
    engine.config["vsphereServer"] = lab.address.replace("127.0.0.1", "localhost")
    assert folder.refresh().op == "same"
    folder.destroy()


def test_a_refresh_can_move_a_stack_to_another_server(lab, start_lab, engine, new_engine):
    other = start_lab()
    folder = engine.create("Folder", programs(lab, "a")["Folder"])
    new_engine(other).create("Folder", programs(other, "a")["Folder"])
    pool = engine.create("ResourcePool", programs(lab, "ours")["ResourcePool"])
    assert (
        new_engine(other).create("ResourcePool", programs(other, "theirs")["ResourcePool"]).id
        == pool.id
    )
    engine.config |= other.config | {"allowServerChange": True}
    with pytest.raises(Failed, match="server"):
        folder.destroy()
    assert (folder.refresh().op, pool.refresh().op) == ("same", "delete")
    del engine.config["allowServerChange"]
    folder.destroy()
    assert other.find("DC0/vm/a") is None


@pytest.mark.lab("-esxi")
def test_a_standalone_host_is_known_by_its_own_uuid(lab, engine):
    disk = engine.create("VirtualDisk", {"datastore": "LocalDS_0", "vmdkPath": "a.vmdk", "size": 1})
    [host] = lab.all("HostSystem")
    assert disk.outputs["__private"]["server"] == host.summary.hardware.uuid.lower()


def replicate(lab, vm):
    original = lab.vm(vm.id)
    spec = vim.vm.CloneSpec(location=vim.vm.RelocateSpec(), config=vim.vm.ConfigSpec(uuid=vm.id))
    replica = lab.wait(original.CloneVM_Task(original.parent, "web-replica", spec))
    assert replica.config.uuid == vm.id
    return original


@pytest.mark.parametrize("knows_instance", [True, False])
@pytest.mark.parametrize("command", ["destroy", "refresh"])
def test_case_96_a_replica_is_another_vm(lab, vm, clone, machines, command, knows_instance):
    vm.up(clone())
    if not knows_instance:
        del vm.outputs["__private"]["resource"]["facts"]["instanceUuid"]
    outside.power_off(lab, vm)
    lab.wait(replicate(lab, vm).Destroy_Task())
    getattr(vm, command)()
    assert vm.state is None
    assert [it["name"] for it in machines()] == ["web-replica"]


def test_case_96_several_matches_are_an_error(lab, engine, vm, clone):
    vm.up(clone())
    replicate(lab, vm)
    assert vm.refresh().op == "same"
    with pytest.raises(Failed, match="several VMs have the UUID"):
        engine.import_("VirtualMachine", vm.id)
    snapshot = {"virtualMachineUuid": vm.id, "snapshotName": "a", "description": "a"}
    with pytest.raises(Failed, match="several VMs have the UUID"):
        engine.create("VirtualMachineSnapshot", snapshot | {"memory": False, "quiesce": False})


def test_older_state_is_not_destroyed_after_a_refresh_on_another_server(
    lab, start_lab, engine, new_engine
):
    other = start_lab()
    pool = engine.create("ResourcePool", programs(lab, "ours")["ResourcePool"])
    new_engine(other).create("ResourcePool", programs(other, "theirs")["ResourcePool"])
    del pool.outputs["__private"]["server"]
    engine.config |= other.config
    for _ in range(2):
        pool.refresh()
        with pytest.raises(Failed, match="another server's object"):
            pool.destroy()
    engine.config |= lab.config | {"allowServerChange": True}
    pool.refresh()
    pool.destroy()
    assert "theirs" in [it.name for it in other.all("ResourcePool")]


def test_older_state_lets_a_parent_folder_be_renamed(lab, engine):
    parent, child = (
        engine.create("Folder", programs(lab, it)["Folder"], it) for it in ("a", "a/c")
    )
    del child.outputs["__private"]["server"]
    parent.up(programs(lab, "b")["Folder"])
    child.up(programs(lab, "b/c")["Folder"])
    assert lab.find("DC0/vm/b/c")
