"""Objects whose id takes another request to learn once they exist."""

import re

import pytest

from harness import Failed
from harness.unseen import end_before_failing_reads, end_unseen

CLUSTER = "domain-c28"
LOGIN = {"hostname": "esx9.example.com", "username": "root", "password": "host-password"}


@pytest.fixture(params=["Host", "DistributedVirtualSwitch", "ComputeClusterVmAffinityRule"])
def case(request, lab, engine):
    """A resource, the task that creates it, its program, a later program, and its real id."""
    vms = [lab.find(f"DC0/vm/DC0_C0_RP0_VM{n}").config.uuid for n in range(2)]
    switch = {"name": "a", "datacenterId": lab.datacenter_id}
    rule = {"name": "a", "computeClusterId": CLUSTER, "virtualMachineIds": vms}
    rules = lab.object("ClusterComputeResource", CLUSTER)
    return engine.resource(request.param), *{
        "Host": (
            "AddStandaloneHost_Task",
            LOGIN | {"datacenter": lab.datacenter_id},
            LOGIN | {"cluster": CLUSTER},
            lambda: [h._moId for h in lab.all("HostSystem") if h.name == LOGIN["hostname"]],
        ),
        "DistributedVirtualSwitch": (
            "CreateDVS_Task",
            switch,
            switch | {"name": "b"},
            lambda: [s.uuid for s in lab.all("DistributedVirtualSwitch") if s.name != "DVS0"],
        ),
        "ComputeClusterVmAffinityRule": (
            "ReconfigureComputeResource_Task",
            rule,
            rule | {"name": "b"},
            lambda: [f"{CLUSTER}:{rule.key}" for rule in rules.configurationEx.rule],
        ),
    }[request.param]


def test_a_lost_reply_is_ridden_out(lab, case):
    made, method, program, _, ids = case
    lab.fault("lost-reply", method=method)
    made.up(program)
    assert (lab.faults_fired(), ids()) == (1, [made.id])


def test_what_was_made_unseen_is_found(lab, engine, case):
    made, method, program, _, ids = case
    end_unseen(lab, engine, method, lambda: made.up(program))
    assert ids() == [made.id]


def test_the_id_is_asked_for_again(lab, engine, case):
    made, method, program, _, ids = case
    end_before_failing_reads(lab, engine, method, lambda: made.up(program), 1)
    assert ids() == [made.id]


def test_a_stand_in_keeps_the_object_in_state_and_warns(lab, engine, case):
    made, method, program, later, ids = case
    with pytest.raises(Failed, match="its id could not be read"):
        end_before_failing_reads(lab, engine, method, lambda: made.up(program), -1)
    advice = re.search("stand-in .* import it as '(.*)'", made.up(program).warnings[0])
    assert ids() == [engine.import_(made.token, advice[1]).id]
    made.up(later)
    assert made.refresh().op == made.preview().op == "same"
    made.destroy()
    assert ids() == []
