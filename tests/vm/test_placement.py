"""Where vSphere will not choose a host, the provider does."""

import pytest
from pyVmomi import vim


@pytest.fixture
def cluster(lab):
    """Without DRS, and with its first host disconnected."""
    cluster = lab.object("ClusterComputeResource", "domain-c28")
    off = vim.cluster.ConfigSpecEx(drsConfig=vim.cluster.DrsConfigInfo(enabled=False))
    lab.wait(cluster.ReconfigureComputeResource_Task(off, True))
    lab.wait(cluster.host[0].DisconnectHost_Task())
    return cluster


def test_a_clone_into_a_cluster_without_drs(lab, engine, clone, cluster):
    vm = engine.create("VirtualMachine", clone(resourcePoolId=cluster.resourcePool._moId))
    assert vm.outputs["hostSystemId"] in [host._moId for host in cluster.host[1:]]
    assert vm.refresh().op == vm.preview().op == "same"


def test_a_move_into_a_cluster_without_drs(lab, engine, clone, cluster):
    elsewhere = lab.find("DC0/host/DC0_H0").resourcePool._moId
    vm = engine.create("VirtualMachine", clone(resourcePoolId=elsewhere))
    vm.up(clone(resourcePoolId=cluster.resourcePool._moId))
    assert vm.outputs["hostSystemId"] in [host._moId for host in cluster.host[1:]]
    assert lab.describe(vm.id)["powerOffs"] == 0
