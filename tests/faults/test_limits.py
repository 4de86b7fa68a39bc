"""Slow tasks, paged replies and a wrong password."""

import time

import pytest

from harness import Failed, wait_until


def clone(lab, **more):
    source = {"templateUuid": lab.template_uuid}
    return {"name": "web", "resourcePoolId": lab.pool_id, "clone": source} | more


@pytest.mark.all_faults
def test_a_task_that_outlasts_the_api_timeout_is_followed_to_its_end(lab, new_engine):
    engine, program = new_engine(lab, apiTimeout=1), clone(lab)
    lab.fault("hold", method="CloneVM_Task")
    creating = engine.start(engine.create, "VirtualMachine", program)
    wait_until(lab.faults_fired, "the clone")
    time.sleep(70)  # a minute is the shortest timeout that can be set
    assert not creating.done()
    lab.release_tasks()
    assert lab.describe(creating.result().id)["stage"] == "ready"
    assert len(lab.requests().of("CloneVM_Task")) == 1


def test_paged_replies_are_read_whole(lab, engine):
    programs = [clone(lab, name=f"web-{n}") for n in range(3)]
    lab.control("POST", "/paging", size=1)
    vms = engine.parallel(lambda p: engine.create("VirtualMachine", p, p["name"]), programs)
    assert engine.parallel(lambda vm: vm.refresh().op, vms) == ["same"] * 3
    assert len({vm.outputs["defaultIpAddress"] for vm in vms}) == 3
    assert lab.requests().of("ContinueRetrievePropertiesEx")


def test_many_resources_try_a_wrong_password_once(lab, new_engine):
    engine = new_engine(lab, password="not the password")
    folder = {"path": "a", "type": "vm", "datacenterId": lab.datacenter_id}
    category = {"name": "a", "cardinality": "SINGLE", "associableTypes": ["Folder"]}
    resources = [("Folder", folder), ("TagCategory", category), ("VirtualMachine", clone(lab))]

    def create(resource):
        with pytest.raises(Failed, match="rejected the login"):
            engine.create(*resource)

    engine.parallel(create, resources * 8, workers=8)
    logins = [name for name in lab.requests().names if name == "Login" or "/session" in name]
    assert len(logins) == 1
