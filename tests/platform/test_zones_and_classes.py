import pytest

from harness import Failed

MEMBERS = "consumption-domains/zones/cluster/hall/associations"
CLASSES = "namespace-management/virtual-machine-classes"
SMALL = {"name": "small", "cpus": 2, "memory": 4096}


def test_zone(lifecycle, rest, second_cluster):
    def verify(zone):
        assert rest("GET", MEMBERS) == zone.program["clusterIds"]

    lifecycle(
        "Zone",
        {"name": "hall", "description": "First hall", "clusterIds": ["domain-c28"]},
        update={"clusterIds": [second_cluster]},
        drift=lambda _: rest("POST", f"{MEMBERS}?action=remove", [second_cluster]),
        verify=verify,
    )


def test_a_cluster_that_others_put_in_a_zone_stays(lab, engine, rest, second_cluster):
    zone = engine.create("Zone", {"name": "hall", "clusterIds": ["domain-c28"]})
    rest("POST", f"{MEMBERS}?action=add", [second_cluster])
    zone.refresh()
    assert zone.preview().op == "same"

    lab.mark()
    with pytest.raises(Failed, match=f"still has {second_cluster}"):
        zone.destroy()
    assert lab.mutations() == []

    zone.up({"name": "hall"})
    assert rest("GET", MEMBERS) == [second_cluster]


def test_zone_lookup(engine):
    zone = {"name": "hall", "description": "First hall", "clusterIds": ["domain-c28"]}
    engine.create("Zone", zone)
    assert engine.invoke("getZone", {"name": "hall"}) == zone | {"id": "hall"}
    with pytest.raises(Failed, match="no zone named"):
        engine.invoke("getZone", {"name": "cellar"})


def test_vm_class(lifecycle, rest):
    def verify(resource):
        live, program = rest("GET", f"{CLASSES}/small"), resource.program
        assert (live["cpu_count"], live["memory_MB"]) == (program["cpus"], program["memory"])
        assert live.get("cpu_reservation") == program.get("cpuReservation")
        assert live.get("memory_reservation") == program.get("memoryReservation")
        profiles = [vgpu["profile_name"] for vgpu in live["devices"].get("vgpu_devices", [])]
        assert profiles == program.get("vgpuDevices", [])

    lifecycle(
        "VirtualMachineClass",
        SMALL | {"cpuReservation": 50},
        update={
            "cpus": 4,
            "memory": 8192,
            "cpuReservation": None,
            "memoryReservation": 100,
            "vgpuDevices": ["grid_a100-8c", "grid_a100-8c"],
        },
        drift=lambda _: rest("PATCH", f"{CLASSES}/small", {"cpu_count": 1, "memory_MB": 512}),
        verify=verify,
    )


def test_a_class_keeps_what_its_program_never_named(engine, rest):
    devices = {"dynamic_direct_path_IO_devices": [{"device_id": 1, "vendor_id": 2}]}
    spec = {"id": "small", "cpu_count": 2, "memory_MB": 4096, "memory_reservation": 100}
    rest("POST", CLASSES, spec | {"devices": devices})
    engine.import_("VirtualMachineClass", "small").up(SMALL | {"cpus": 4})
    live = rest("GET", f"{CLASSES}/small")
    assert (live["cpu_count"], live["memory_reservation"], live["devices"]) == (4, 100, devices)


@pytest.mark.parametrize(
    ("token", "program"), [("Zone", {"name": "small"}), ("VirtualMachineClass", SMALL)]
)
def test_a_name_is_made_once_and_never_taken_over(lab, engine, token, program):
    lab.fault("lost-reply", method="POST", path="/api/vcenter/")
    engine.create(token, program)
    assert (lab.faults_fired(), len(lab.mutations())) == (1, 1)
    with pytest.raises(Failed, match=r"pulumi import .* 'small'"):
        engine.create(token, program, "other")
    with pytest.raises(Failed, match="name must be 1 to 63 lower-case"):
        engine.resource(token).preview(program | {"name": "Not/a label"})
