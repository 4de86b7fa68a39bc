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
    "kubernetesContentLibrary": UUID,
    "loadBalancerSize": "SMALL",
    "network": GROUP,
    "networkType": "DVPG",
    "personas": "FRONTEND",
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


@pytest.mark.parametrize("choice", range(4))
def test_every_setting_reaches_the_server(lab, engine, minimal, choice):
    """The lab refuses a field that govmomi's types lack."""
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
