"""Depots, cluster images and configuration profiles."""

import json
from contextlib import suppress

import pytest

from harness import Failed, Secret, wait_until

# Only vCenter would fetch this, and the lab fetches nothing.
BUNDLE = "https://depot.example.com/drivers.zip"
IMAGE = {"esxVersion": "0.0.1"}


def document(server):
    return json.dumps({"profile": {"esx": {"ntp": [server], "a": 1}}})


def driver(version):
    return IMAGE | {"components": [{"key": "dummy-component", "version": version}]}


@pytest.fixture
def imaged(adopted):
    adopted.change(hostImage=IMAGE)
    return adopted.id


def test_depot(lifecycle):
    def verify(made):
        assert made.outputs["components"] == [
            {
                "key": "dummy-component",
                "displayName": "DummyComponent",
                "versions": ["1.0.0", "1.1.0"],
            }
        ]

    lifecycle(
        "OfflineSoftwareDepot", {"location": BUNDLE}, import_id=lambda _: BUNDLE, verify=verify
    )


def test_depot_failures(lab, engine):
    with pytest.raises(Failed, match="downloading the depot failed: The file is not an offline"):
        engine.create("OfflineSoftwareDepot", {"location": BUNDLE + ".txt"}, "wrong")

    lab.fault("lost-reply", method="POST", path="/depots/offline")
    first = engine.resource("OfflineSoftwareDepot", "first")
    with pytest.raises(Failed, match="unknown whether"):
        first.up({"location": BUNDLE})
    first.up({"location": BUNDLE})
    with pytest.raises(Failed, match=f"name conflict.*'{first.id}'"):
        engine.create("OfflineSoftwareDepot", {"location": BUNDLE}, "second")


def test_base_images(engine):
    assert engine.invoke("getHostBaseImages", {}) == {"id": "0.0.1", "versions": ["0.0.1"]}


def test_cluster_image(lab, engine, lifecycle):
    engine.create("OfflineSoftwareDepot", {"location": BUNDLE}, "depot")
    lifecycle(
        "ComputeCluster",
        {"name": "a", "datacenterId": lab.datacenter_id, "hostImage": driver("1.0.0")},
        update={"hostImage": driver("1.1.0")},
    )


def test_a_refused_image_leaves_no_draft_behind(engine, adopted, imaged):
    with pytest.raises(Failed, match="hostImage: .*dummy-component is not in the depot"):
        adopted.change(hostImage=driver("1.0.0"))
    engine.create("OfflineSoftwareDepot", {"location": BUNDLE}, "depot")
    adopted.change(hostImage=driver("1.0.0"))
    adopted.change(hostImage=IMAGE)
    assert adopted.outputs["hostImage"] == IMAGE | {"components": []}


def test_profile(lifecycle, imaged):
    def verify(made):
        stored = json.loads(made.outputs["configuration"])
        assert stored["profile"] == json.loads(made.program["configuration"])["profile"]
        assert made.id == f"config_profile_{imaged}"

    lifecycle(
        "ConfigurationProfile",
        {"clusterId": imaged, "configuration": document("a")},
        update={"configuration": document("b")},
        import_id=lambda _: "/DC0/host/DC0_C0",
        remove=False,
        verify=verify,
    )


def test_profile_from_a_host(lab, engine, cluster, imaged, hosts):
    with pytest.raises(Failed, match="clusterId: the cluster has no profile"):
        engine.invoke("getConfigurationProfile", {"clusterId": imaged})
    made = engine.resource("ConfigurationProfile", "profile")
    for host in hosts[:2]:
        done = made.up({"clusterId": imaged, "referenceHostId": host})
        assert "reboot" in done.preview.warnings[0]
        assert host in made.outputs["configuration"]
    assert made.refresh().op == made.preview().op == "same"
    found = engine.invoke("getConfigurationProfile", {"clusterId": imaged})
    assert found == {
        name: made.outputs[name] for name in ("id", "clusterId", "configuration", "schema")
    }

    lab.wait(cluster.Destroy_Task())
    assert made.refresh().op == "delete"


def test_a_refused_profile_can_be_corrected(engine, imaged):
    made = engine.resource("ConfigurationProfile", "profile")
    with pytest.raises(Failed, match="configuration must be a JSON object"):
        made.up({"clusterId": imaged, "configuration": "{"})
    for server in "ab":
        with pytest.raises(Failed, match="The document has no profile section"):
            made.up({"clusterId": imaged, "configuration": '{"other": 1}'})
        made.up({"clusterId": imaged, "configuration": document(server)})


def test_a_profile_outlives_its_resource_and_can_be_declared_again(lab, engine, imaged):
    def create(server):
        inputs = {"clusterId": imaged, "configuration": document(server)}
        return engine.create("ConfigurationProfile", inputs, "profile")

    first = create("a")
    lab.mark()
    first.destroy()
    create("a")
    assert lab.mutations() == []
    assert '"b"' in create("b").outputs["configuration"]


def test_a_profile_needs_an_image(engine, cluster):
    with pytest.raises(Failed, match="clusterId: the cluster has no image; give it a hostImage"):
        engine.create(
            "ConfigurationProfile", {"clusterId": cluster._moId, "configuration": "{}"}, "p"
        )


def test_a_depots_signed_location_is_secret(engine):
    location = "https://me:open-sesame@depot.invalid/bundle.zip"
    depot = engine.create("OfflineSoftwareDepot", {"location": location})
    assert depot.inputs["location"] == depot.outputs["location"] == Secret(location)
    assert depot.refresh().op == depot.preview().op == "same"


def fail_and_run_again(lab, engine, resource, program, kind, **rule):
    lab.fault(kind, **rule)
    running = engine.start(resource.up, program, preview=False)
    if kind == "silence":
        wait_until(lab.faults_fired, "the request")
        engine.cancel()
    with suppress(Failed):
        running.result()
    assert lab.faults_fired()
    lab.clear_faults()
    resource.up(program)
    assert resource.refresh().op == resource.preview().op == "same"


@pytest.mark.parametrize(
    ("kind", "method", "path"),
    [
        ("lost-reply", "POST", "software/drafts"),
        ("reset", "POST", "software/drafts"),
        ("silence", "PUT", "base-image"),
        ("reset", "POST", "software/drafts/1"),
        ("lost-reply", "POST", "software/drafts/1"),
    ],
)
def test_no_fault_leaves_a_draft_of_an_image_behind(lab, engine, adopted, kind, method, path):
    program = adopted.program | {"hostImage": IMAGE}
    fail_and_run_again(lab, engine, adopted, program, kind, method=method, path=path)


@pytest.mark.parametrize(
    ("kind", "path", "nth"),
    [
        ("silence", "transition", 3),
        ("reset", "transition", 5),
        ("lost-reply", "configuration/drafts", 1),
        ("silence", "configuration/drafts/", 1),
    ],
)
def test_no_fault_leaves_a_profile_half_made(lab, engine, imaged, kind, path, nth):
    made = engine.resource("ConfigurationProfile", "profile")
    if path != "transition":
        made.up({"clusterId": imaged, "configuration": document("a")})
    program = {"clusterId": imaged, "configuration": document("b")}
    fail_and_run_again(lab, engine, made, program, kind, method="POST", path=path, nth=nth)


def test_a_draft_that_was_there_before_is_left_alone(lab, adopted):
    drafts = f"/api/esx/settings/clusters/{adopted.id}/software/drafts"
    theirs = lab.rest("POST", drafts)
    lab.fault("lost-reply", method="POST", path="software/drafts")
    with pytest.raises(Failed, match="commit or discard it in vCenter"):
        adopted.change(hostImage=IMAGE)
    assert list(lab.rest("GET", drafts)) == [theirs]


@pytest.mark.lab("-update", "1")
def test_case_130_a_profile_changes_only_where_there_are_drafts(engine, imaged):
    program = {"clusterId": imaged, "configuration": document("a")}
    made = engine.create("ConfigurationProfile", program, "profile")
    with pytest.raises(Failed, match="configuration can change only on vCenter 8.0 U2"):
        made.preview(program | {"configuration": document("b")})


@pytest.mark.parametrize("verdict", ["TIMED_OUT", "CANCELED"])
def test_case_131_a_profile_is_done_only_when_the_hosts_have_it(lab, engine, imaged, verdict):
    lab.control("POST", "/remediation", verdict=verdict)
    made = engine.resource("ConfigurationProfile", "profile")
    for server in "ab":
        with pytest.raises(Failed, match=f"not every host has it.*{verdict}"):
            made.up({"clusterId": imaged, "configuration": document(server)})
        assert made.id == f"config_profile_{imaged}"


def test_case_131_our_own_draft_is_found_after_a_lost_reply(lab, adopted):
    lab.fault("lost-reply", method="POST", path="software/drafts")
    adopted.change(hostImage=IMAGE)
    assert lab.faults_fired()
    assert lab.rest("GET", f"/api/esx/settings/clusters/{adopted.id}/software/drafts") == {}
    [put] = [call for call in lab.requests().of("PUT") if call.target.endswith("base-image")]
    assert json.loads(put.body) == {"version": "0.0.1"}


@pytest.mark.lab("-vsphere", "9")
def test_images_and_profiles_on_vsphere_9(engine, adopted):
    engine.create("OfflineSoftwareDepot", {"location": BUNDLE}, "depot")
    adopted.change(hostImage=driver("1.0.0"))
    made = engine.resource("ConfigurationProfile", "profile")
    for server in "ab":
        made.up({"clusterId": adopted.id, "configuration": document(server)})
    assert '"b"' in made.outputs["configuration"]
