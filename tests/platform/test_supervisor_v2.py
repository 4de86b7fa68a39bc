import copy
import json

import pytest

from harness import UNKNOWN, Failed, Secret, schema

UUID = "aa6d5a82-1c88-45da-85d3-3d74b91a5bad"
CLUSTER = "namespace-management/clusters/domain-c28"
GROUP = "dvportgroup-12"
# What the properties accept whose values are checked. Any other text is its own path.
VALID = {
    "address": "192.0.2.10",
    "assignee": "NODE",
    "availability": "SINGLE_NODE",
    "contentLibrary": UUID,
    "deploymentSize": "X_LARGE",
    "dvpg": GROUP,
    "ephemeralStoragePolicy": UUID,
    "gateway": "192.0.2.1/24",
    "gatewayAddress": "192.0.2.1/24",
    "host": "192.0.2.11",
    "imageStoragePolicy": UUID,
    "ipam": "STATIC",
    "kubernetesContentLibrary": UUID,
    "loadBalancerSize": "SMALL",
    "network": GROUP,
    "networkType": "DVPG",
    "personas": "FRONTEND",
    "resourceNamingStrategy": "FROM_ITEM_ID",
    "routingMode": "NAT",
    "segments": GROUP,
    "servers": "192.0.2.53",
    "settingsSource": "CLUSTER_CONFIGURED",
    "size": "TINY",
    "storagePolicy": UUID,
    "vsanClusters": "domain-c28",
}
ALTERNATIVES = {
    "backing": ["network", "segments"],
    "network": ["vsphere", "nsx", "nsxVpc"],
    "edge": ["foundation", "haproxy", "nsx", "nsxAdvanced"],
}


def filled(declared, path, choice):
    """A value with every property that the schema has, and one of each set of alternatives."""
    name = path.rpartition(".")[2]
    if declared.get("type") == "array":
        return [filled(declared["items"], path, choice)]
    if "$ref" not in declared:
        return {"integer": 3, "boolean": True}.get(declared["type"], VALID.get(name, path))
    properties = schema()["types"][declared["$ref"].removeprefix("#/types/")]["properties"]
    others = ALTERNATIVES.get(name, [None])
    return {
        key: filled(member, f"{path}.{key}", choice)
        for key, member in properties.items()
        if key not in others or key == others[choice % len(others)]
    }


def leaves(value):
    if isinstance(value, dict):
        value = list(value.values())
    return [leaf for v in value for leaf in leaves(v)] if isinstance(value, list) else [str(value)]


def tuned(program, size, server):
    services = {"dns": {"servers": [server], "searchDomains": []}, "ntp": {"servers": [server]}}
    program = copy.deepcopy(program)
    program["controlPlane"] |= {"size": size, "storagePolicy": UUID}
    program["controlPlane"]["network"]["services"] = services
    program["workloads"]["network"]["services"] = services
    return program


def test_supervisor(lifecycle, minimal, rest):
    def verify(supervisor):
        live, control = rest("GET", CLUSTER), supervisor.program["controlPlane"]
        assert live["size_hint"] == control["size"]
        for field in "master_DNS", "master_NTP_servers", "worker_DNS", "workload_ntp_servers":
            assert live[field] == control["network"]["services"]["dns"]["servers"]

    lifecycle(
        "SupervisorV2",
        tuned(minimal, "TINY", "192.0.2.53"),
        update=tuned(minimal, "MEDIUM", "192.0.2.54"),
        drift=lambda _: rest("PATCH", CLUSTER, {"worker_DNS": ["192.0.2.99"]}),
        import_id=lambda _: "main",
        verify=verify,
    )


@pytest.mark.lab("-vsphere", "9")
@pytest.mark.parametrize("choice", range(4))
def test_every_setting_reaches_the_server(lab, engine, minimal, choice):
    """Fault case 127: the wire check holds each name against VMware's bindings."""
    inputs = schema()["resources"]["vsphere:index/supervisorV2:SupervisorV2"]["inputProperties"]
    settings = {name: filled(inputs[name], name, choice) for name in ("controlPlane", "workloads")}
    supervisor = engine.create("SupervisorV2", minimal | settings)

    [request] = [call for call in lab.requests() if "action=enable" in call.target]
    sent = leaves(json.loads(request.body))
    for leaf in leaves(settings):
        sent.remove(leaf)
    assert len(sent) == 4, "only the name and the names of three alternatives are added"
    assert isinstance(supervisor.outputs["workloads"]["images"]["registry"]["password"], Secret)
    assert supervisor.refresh().op == supervisor.preview().op == "same"


def test_across_zones(engine, lifecycle, minimal, second_cluster):
    for name, cluster in ("a", "domain-c28"), ("b", second_cluster):
        engine.create("Zone", {"name": name, "clusterIds": [cluster]}, name)
    lifecycle("SupervisorV2", minimal | {"cluster": None, "zones": ["b", "a"]})


def test_an_import_adopts_its_settings(lab, engine, supervisor, minimal, rest):
    imported = engine.import_("SupervisorV2", supervisor.id)
    lab.mark()
    assert "taken on trust" in imported.up(minimal).preview.warnings[0]
    assert (lab.mutations(), imported.refresh().op, imported.preview().op) == ([], "same", "same")

    engine.import_("SupervisorV2", supervisor.id).up(tuned(minimal, "LARGE", "192.0.2.53"))
    assert rest("GET", CLUSTER)["size_hint"] == "LARGE"


def test_no_edit_of_its_settings_replaces_it(engine, supervisor, minimal):
    def edited(**workloads):
        return minimal | {"workloads": minimal["workloads"] | workloads}

    edits = {
        "name": minimal | {"name": "other"},
        "cluster": minimal | {"cluster": "domain-c99"},
        "zones": minimal | {"cluster": None, "zones": ["a"]},
        "workloads.network.vsphere.dvpg": edited(network={"vsphere": {"dvpg": "dvportgroup-13"}}),
        "workloads.edge.nsx": edited(edge={"nsx": {"routingMode": "NAT"}}),
    }
    with engine.shared():
        for path, program in edits.items():
            with pytest.raises(Failed, match=f"{path}.* cannot be changed on an existing"):
                supervisor.preview(program)
        assert supervisor.preview(edited(edge=UNKNOWN)).op == "update"
        assert supervisor.preview(edits["name"], replace=True).op == "replace"


def test_an_update_whose_reply_is_lost_can_be_run_again(lab, supervisor, minimal, rest):
    program = tuned(minimal, "LARGE", "192.0.2.53")
    lab.fault("lost-reply", method="PATCH")
    with pytest.raises(Failed):
        supervisor.up(program)
    supervisor.up(program)
    assert rest("GET", CLUSTER)["size_hint"] == "LARGE"
    assert supervisor.refresh().op == supervisor.preview().op == "same"


def test_a_lost_reply_enables_once(lab, engine, minimal):
    lab.fault("lost-reply", method="POST", path="/supervisors/")
    supervisor = engine.create("SupervisorV2", minimal)
    assert (lab.faults_fired(), len(lab.mutations())) == (1, 1)
    with pytest.raises(Failed, match=f"pulumi import .*{supervisor.id}"):
        engine.create("SupervisorV2", minimal, "other")


def test_what_a_new_supervisor_lacks_is_refused_in_preview(engine, minimal):
    edits = {
        "cluster is required": {"cluster": None},
        "together with zones": {"zones": ["a"]},
        "workloads is required": {"workloads": None},
        "needs network or segments": {"controlPlane": {"network": {"backing": {}}}},
        "needs vsphere, nsx or nsxVpc": {"workloads": minimal["workloads"] | {"network": {}}},
    }
    supervisor = engine.resource("SupervisorV2")
    with engine.shared():
        for message, edit in edits.items():
            with pytest.raises(Failed, match=message):
                supervisor.preview(minimal | edit)
        for edit in {"cluster": None, "zones": [UNKNOWN]}, {"workloads": UNKNOWN}:
            assert supervisor.preview(minimal | edit).op == "create"


def with_workloads(program, **workloads):
    return program | {"workloads": program["workloads"] | workloads}


def test_case_130_settings_of_vsphere_9_are_refused_in_a_preview_on_8(lab, engine, minimal):
    programs = {
        "controlPlane.count": minimal | {"controlPlane": minimal["controlPlane"] | {"count": 3}},
        "workloads.edge.foundation": with_workloads(minimal, edge={"foundation": {}}),
        "workloads.network.nsxVpc": with_workloads(
            minimal, network={"nsxVpc": {"defaultPrivateCidrs": []}}
        ),
    }
    with engine.shared():
        for path, program in programs.items():
            with pytest.raises(Failed, match=f"{path} needs vCenter 9.0 .* this is 8.0 U3"):
                engine.resource("SupervisorV2").preview(program)
            with pytest.raises(Failed, match="needs vCenter 9.0"):
                engine.create("SupervisorV2", program)
    assert lab.mutations() == []


def test_a_setting_goes_only_with_the_choice_that_it_belongs_to(lab, engine, minimal):
    supervisor = engine.resource("SupervisorV2")
    with pytest.raises(Failed, match="egressIpRanges is required when routingMode is NAT"):
        supervisor.preview(with_workloads(minimal, edge={"nsx": {"routingMode": "NAT"}}))

    nsx = {"routingMode": "ROUTED", "egressIpRanges": [{"address": "192.0.2.1", "count": 4}]}
    program = copy.deepcopy(with_workloads(minimal, edge={"nsx": nsx}))
    proxy = {"settingsSource": "NONE", "httpConfig": "http://proxy.invalid"}
    program["controlPlane"]["network"]["proxy"] = proxy
    assert len(supervisor.up(program).preview.warnings) == 2
    [request] = [call for call in lab.requests() if "action=enable" in call.target]
    assert "192.0.2.1" not in request.body
    assert "proxy.invalid" not in request.body


@pytest.mark.parametrize(
    ("name", "is_a_services"),
    [
        ("svc-tkg-m829h", True),
        ("svc-cci-ns-domain-c10", True),
        ("svc-contour-x7k2p", True),
        ("svc-billing-prod1", False),
    ],
)
def test_case_128_only_users_namespaces_hold_up_deletion(supervisor, rest, name, is_a_services):
    rest("POST", "namespaces/instances/v2", {"supervisor": supervisor.id, "namespace": name})
    if not is_a_services:
        with pytest.raises(Failed, match=f"has the namespaces {name}"):
            supervisor.destroy()
        return
    supervisor.destroy()
    assert rest("GET", "namespace-management/supervisors/summaries") == {"items": []}


def test_a_namespace_that_stores_data_holds_up_deletion_whatever_its_name(lab, supervisor, rest):
    name = "svc-tkg-prod1"
    rest("POST", "namespaces/instances/v2", {"supervisor": supervisor.id, "namespace": name})
    lab.control("POST", "/namespace-usage", name=name, storage=5000)
    with pytest.raises(Failed, match="uses 5000 MiB of storage"):
        supervisor.destroy()


def test_a_stuck_supervisor_says_why(lab, engine, minimal):
    lab.control("POST", "/supervisors", stuck=True)
    with pytest.raises(Failed, match="A control plane VM does not answer"):
        engine.resource("SupervisorV2").up(minimal, preview=False, timeouts={"create": 1})
