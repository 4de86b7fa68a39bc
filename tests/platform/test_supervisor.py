import pytest

from harness import Failed

CLUSTER = "namespace-management/clusters/domain-c28"
NAMESPACES = "namespaces/instances"
GOLD, SILVER, LIBRARY = (f"aa6d5a82-1c88-45da-85d3-3d74b91a5ba{n}" for n in range(3))
PROGRAM = {
    "cluster": "domain-c28",
    "storagePolicy": GOLD,
    "contentLibrary": LIBRARY,
    "dvsUuid": "50 11 22 33 44 55 66 77-88 99 aa bb cc dd ee ff",
    "edgeCluster": "edge-1",
    "sizingHint": "SMALL",
    "mainDns": ["192.0.2.53"],
    "workerDns": ["192.0.2.54"],
    "mainNtps": ["192.0.2.123"],
    "workerNtps": ["192.0.2.124"],
    "searchDomains": "example.test",
    "managementNetwork": {
        "network": "dvportgroup-12",
        "startingAddress": "192.0.2.100",
        "subnetMask": "255.255.255.0",
        "gateway": "192.0.2.1",
        "addressCount": 5,
    },
    "ingressCidrs": [{"address": "198.51.100.0", "prefix": 25}],
    "egressCidrs": [{"address": "198.51.100.128", "prefix": 25}],
    "podCidrs": [{"address": "10.244.0.0", "prefix": 20}],
    "serviceCidr": {"address": "10.96.0.0", "prefix": 23},
    "namespaces": [{"name": "web", "vmClasses": ["small"]}],
}


def names(rest):
    return sorted(entry["namespace"] for entry in rest("GET", NAMESPACES))


def test_supervisor(lifecycle, rest):
    def verify(supervisor):
        live, program = rest("GET", CLUSTER), supervisor.program
        assert live["config_status"] == "RUNNING"
        policies = live["ephemeral_storage_policy"], live["image_storage"]["storage_policy"]
        assert set(policies) == {program["storagePolicy"]}
        assert names(rest) == sorted(entry["name"] for entry in program["namespaces"])

    update = {
        "storagePolicy": SILVER,
        "contentLibrary": SILVER,
        "mainDns": ["192.0.2.55", "192.0.2.53"],
        "workerDns": ["192.0.2.56"],
        "mainNtps": ["ntp.example.test"],
        "workerNtps": ["time.example.test"],
        "searchDomains": "other.test",
        "sizingHint": "MEDIUM",
        "namespaces": [
            {"name": "web", "vmClasses": ["large"]},
            {"name": "db", "contentLibraries": [LIBRARY]},
        ],
    }
    lifecycle(
        "Supervisor",
        PROGRAM,
        update=update,
        drift=lambda _: rest("PATCH", CLUSTER, {"worker_DNS": ["192.0.2.99"]}),
        verify=verify,
    )


def test_a_change_of_network_is_refused_in_preview(engine):
    supervisor = engine.create("Supervisor", PROGRAM)
    for edit in {"edgeCluster": "edge-2"}, {"podCidrs": [{"address": "10.0.0.0", "prefix": 20}]}:
        with pytest.raises(Failed, match=f"{next(iter(edit))}.* cannot be changed"):
            supervisor.preview(PROGRAM | edit)


def test_a_foreign_namespace_is_neither_taken_over_nor_deleted(lab, engine, rest):
    supervisor = engine.create("Supervisor", PROGRAM)
    rest("POST", NAMESPACES, {"cluster": "domain-c28", "namespace": "theirs"})
    assert supervisor.refresh().op == "same"
    for _ in range(2):
        with pytest.raises(Failed, match="theirs already exists"):
            supervisor.up(PROGRAM | {"namespaces": [*PROGRAM["namespaces"], {"name": "theirs"}]})
    supervisor.up(PROGRAM | {"namespaces": None})
    with pytest.raises(Failed, match="has the namespaces theirs"):
        supervisor.destroy()
    assert names(rest) == ["theirs"]


def test_only_a_namespace_in_use_holds_up_deletion(lab, engine, rest):
    supervisor = engine.create("Supervisor", PROGRAM)
    rest("POST", NAMESPACES, {"cluster": "domain-c28", "namespace": "svc-tkg-domain-c28"})
    lab.control("POST", "/namespace-usage", name="web", storage=1)
    lab.mark()
    with pytest.raises(Failed, match="web is not empty"):
        supervisor.up(PROGRAM | {"namespaces": []})
    with pytest.raises(Failed, match="web is not empty"):
        supervisor.destroy()
    assert lab.mutations() == []

    lab.control("POST", "/namespace-usage", name="web", storage=0)
    supervisor.destroy()
    assert names(rest) == []


@pytest.mark.parametrize("token", ["Supervisor", "SupervisorV2"])
def test_an_unfinished_supervisor_is_kept_and_resumed(lab, engine, minimal, token):
    supervisor, program = engine.resource(token), PROGRAM if token == "Supervisor" else minimal
    lab.control("POST", "/supervisors", stuck=True)
    with pytest.raises(Failed, match=r"ERROR .*does not answer.*timed out"):
        supervisor.up(program, timeouts={"create": 1}, preview=False)
    supervisor.refresh()
    assert supervisor.state.init_errors

    lab.control("POST", "/supervisors", stuck=False)
    assert supervisor.up(program).op == "update"
    assert not supervisor.state.init_errors
    assert len([call for call in lab.requests() if "action=enable" in call.target]) == 1
    assert supervisor.refresh().op == supervisor.preview().op == "same"


def test_an_unfinished_namespace_is_waited_for_again(lab, engine):
    supervisor = engine.create("Supervisor", PROGRAM | {"namespaces": None})
    lab.control("POST", "/supervisors", stuck=True)
    for _ in range(2):
        with pytest.raises(Failed, match="stopped waiting for the namespace web"):
            supervisor.up(PROGRAM, timeouts={"update": 0.5}, preview=False)

    lab.control("POST", "/supervisors", stuck=False)
    supervisor.up(PROGRAM)
    assert not supervisor.state.init_errors
    assert supervisor.refresh().op == supervisor.preview().op == "same"


def test_the_other_kind_of_supervisor_is_not_taken_over(engine, supervisor):
    with pytest.raises(Failed, match="already exists"):
        engine.create("Supervisor", PROGRAM)
    with pytest.raises(Failed, match="import it as a SupervisorV2"):
        engine.import_("Supervisor", "domain-c28")


def test_another_cluster_needs_consent(engine, second_cluster):
    made, moved = engine.create("Supervisor", PROGRAM), PROGRAM | {"cluster": second_cluster}
    with pytest.raises(Failed, match="erase the Supervisor's Kubernetes state"):
        made.preview(moved)
    assert made.preview(moved | {"allowReplace": True}).op == "replace"
