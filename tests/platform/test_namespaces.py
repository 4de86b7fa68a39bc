import pytest

from harness import Failed, wait_until

TEAM = "namespaces/instances/team"
GOLD, SILVER, LIBRARY = (f"aa6d5a82-1c88-45da-85d3-3d74b91a5ba{n}" for n in range(3))


@pytest.fixture
def program(supervisor):
    return {
        "name": "team",
        "supervisor": supervisor.id,
        "storagePolicies": [GOLD],
        "vmServices": [{"vmClasses": ["small"], "contentLibraries": [LIBRARY]}],
    }


def test_namespace(lifecycle, rest, program):
    def verify(namespace):
        live, [service] = rest("GET", TEAM), namespace.program["vmServices"]
        assert live["config_status"] == "RUNNING"
        assert [s["policy"] for s in live["storage_specs"]] == namespace.program["storagePolicies"]
        assert live["vm_service_spec"] == {
            "vm_classes": service["vmClasses"],
            "content_libraries": service.get("contentLibraries", []),
        }

    update = {"storagePolicies": [SILVER], "vmServices": [{"vmClasses": ["small", "large"]}]}
    lifecycle(
        "Namespace",
        program,
        update=update,
        drift=lambda _: rest("PATCH", TEAM, {"storage_specs": []}),
        verify=verify,
    )


def test_what_others_added_stays(engine, rest, program):
    namespace = engine.create("Namespace", program)
    quotas = [{"policy": SILVER}, {"policy": GOLD, "limit": 1024}]
    service = {"vm_classes": ["theirs", "small"]}
    rest("PATCH", TEAM, {"storage_specs": quotas, "vm_service_spec": service})
    namespace.refresh()
    assert namespace.preview().op == "same"

    namespace.up(program | {"storagePolicies": [GOLD, LIBRARY], "vmServices": None})
    live = rest("GET", TEAM)
    assert live["storage_specs"] == [*quotas, {"policy": LIBRARY}]
    assert live["vm_service_spec"] == {"vm_classes": ["theirs"], "content_libraries": []}
    assert namespace.preview().op == "same"


def test_nothing_is_deleted_with_its_contents(lab, engine, supervisor, program):
    namespace = engine.create("Namespace", program)
    lab.control("POST", "/namespace-usage", name="team", storage=2048)
    lab.mark()
    with pytest.raises(Failed, match="2048 MiB of storage"):
        namespace.destroy()
    with pytest.raises(Failed, match="has the namespaces team"):
        supervisor.destroy()
    assert lab.mutations() == []


def test_it_goes_with_its_supervisor(engine, rest, supervisor, program):
    namespace = engine.create("Namespace", program)
    rest("POST", "namespace-management/clusters/domain-c28?action=disable")
    wait_until(lambda: supervisor.refresh().op == "delete", "the Supervisor to go")
    assert namespace.refresh().op == "delete"


def test_lookup(lab, engine, program):
    engine.create("Namespace", program)
    lab.control("POST", "/namespace-usage", name="team", storage=7)
    usage = {"cpuUsage": 0, "memoryUsage": 0, "storageUsage": 7}
    found = engine.invoke("getNamespace", {"name": "team"})
    assert found == program | usage | {"id": "team", "configStatus": "RUNNING"}
    with pytest.raises(Failed, match="no namespace named"):
        engine.invoke("getNamespace", {"name": "nobody"})


def test_bad_inputs_are_refused_by_name(engine):
    program = {"name": "team", "supervisor": "domain-c28", "storagePolicies": ["gold"]}
    with pytest.raises(Failed) as error:
        engine.resource("Namespace").preview(program)
    for words in (
        "supervisor must be the id",
        "storagePolicies[0] must be the id",
    ):
        assert words in str(error.value)
