"""Fault case 132: what a host's cluster can take over, and vCenter's own agents."""

import pytest
from pyVmomi import vim

from harness import Failed


def make_agent(lab, vm, name, managed=True):
    owner = vim.ext.ManagedByInfo(extensionKey="com.vmware.vim.eam", type="cluster-agent")
    lab.wait(vm.ReconfigVM_Task(vim.vm.ConfigSpec(name=name, managedBy=owner if managed else None)))


def drains(lab):
    """Whether each moved stopped machines, and what it asked of vSAN."""
    paths = "evacuatePoweredOffVms", "maintenanceSpec/vsanMode/objectAction"
    entered = lab.requests().of("EnterMaintenanceMode_Task")
    return [tuple(call.xml.findtext(path) for path in paths) for call in entered]


def remove_vsan_folders(lab):
    folders = {file.split("/")[0] for file in lab.files() if file.startswith("[vsanDatastore] ")}
    for folder in folders | {"[vsanDatastore] iso", "[vsanDatastore] other-iso"}:
        lab.wait(lab.content.fileManager.DeleteDatastoreFile_Task(folder, lab.find("DC0")))


@pytest.fixture
def stopped(lab, cluster):
    machines = list(cluster.resourcePool.vm)
    for vm in machines:
        lab.wait(vm.PowerOffVM_Task())
    return machines


@pytest.fixture
def on_vsan(lab):
    return lab.find("DC0/vm/vsan-template")


def test_the_last_host_takes_its_stopped_machines_along(lab, adopted, stopped, on_vsan):
    lab.wait(on_vsan.Destroy_Task())
    adopted.change(forceEvacuateOnDestroy=True, vsanEnabled=True)
    with pytest.raises(Failed, match="still holds the folders .*volumes"):
        adopted.destroy()
    remove_vsan_folders(lab)
    adopted.destroy()
    assert drains(lab) == [("false", "noAction")] * 3
    assert all(vm.runtime.host for vm in stopped)


def test_without_drs_nothing_is_asked_to_move(lab, engine, adopted, hosts, stopped):
    adopted.change(drsEnabled=False)
    program = {"name": "new", "datacenterId": lab.datacenter_id, "hostSystemIds": hosts}
    assert len(engine.create("ComputeCluster", program, "new").outputs["hostSystemIds"]) == 3
    assert drains(lab) == [("false", None)] * 3


def test_without_drs_stopped_machines_are_not_taken_from_vsan(lab, adopted, hosts, stopped):
    adopted.change(drsEnabled=False, vsanEnabled=True)
    staying = [host for host in hosts if host != stopped[0].runtime.host._moId]
    with pytest.raises(Failed, match=f"would take .*{stopped[0].name}.* out of vSAN's reach"):
        adopted.change(hostSystemIds=staying)
    assert drains(lab) == []


def test_without_a_spare_host_only_an_unused_vsan_lets_one_go(lab, engine, adopted, hosts, on_vsan):
    adopted.change(vsanEnabled=True)
    program = {"name": "new", "datacenterId": lab.datacenter_id, "hostSystemIds": hosts[2:]}
    made = engine.resource("ComputeCluster", "new")
    lab.fault("task-error", method="EnterMaintenanceMode_Task", fault="InvalidState")
    with pytest.raises(Failed, match="vSAN has no spare host"):
        made.up(program)

    lab.wait(on_vsan.Destroy_Task())
    remove_vsan_folders(lab)
    made.up(program)
    assert [mode for _, mode in drains(lab)] == ["evacuateAllData", "ensureObjectAccessibility"]


def test_agents_do_not_keep_vsan_on(lab, adopted, on_vsan):
    adopted.change(vsanEnabled=True)
    on_vsan.MarkAsVirtualMachine(lab.object("ResourcePool", lab.pool_id))
    make_agent(lab, on_vsan, "vCLS-lookalike", managed=False)
    with pytest.raises(Failed, match="still holds 1 virtual machines"):
        adopted.change(vsanEnabled=False)
    make_agent(lab, on_vsan, "vCLS-1")
    remove_vsan_folders(lab)
    adopted.change(vsanEnabled=False)
    assert adopted.outputs["vsanEnabled"] is False


def test_a_machine_that_is_only_named_like_an_agent_counts(lab, adopted, stopped):
    make_agent(lab, stopped[0], "vCLS-lookalike", managed=False)
    lab.wait(stopped[0].PowerOnVM_Task())
    adopted.change(forceEvacuateOnDestroy=True)
    with pytest.raises(Failed, match="vCLS-lookalike is running"):
        adopted.destroy()
