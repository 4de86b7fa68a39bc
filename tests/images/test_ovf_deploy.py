"""Deployments from OVF and OVA images that succeed."""

import gzip
import re
import zlib

import pytest
from pyVmomi import vim

from harness import Failed, shared
from harness.images import descriptor, disk, image_files, ova, pack

GIB = 1 << 30


def arrived(lab):
    return [(u["bytes"], u["crc32"]) for u in lab.transfers()["uploads"] if u["complete"]]


def sums(*disks):
    return [(len(content), zlib.crc32(content)) for content in disks]


def test_case_24_everything_is_in_place_at_the_first_boot(lab, engine, program, image):
    settings = {"numCpus": 4, "memory": 4096, "disks": [{"label": "boot", "size": 35}]}
    vm = engine.resource("VirtualMachine")
    vm.up(program(image, properties={"hostname": "web"}, **settings))
    [boot] = lab.boots("web")
    assert (boot["cpus"], boot["memory"], boot["diskBytes"]) == (4, 4096, [35 * GIB])
    assert boot["properties"]["hostname"] == "web"
    assert lab.describe("web")["disks"][0]["file"].startswith("[LocalDS_0] web/")
    assert vm.refresh().op == vm.preview().op == "same"


def test_case_31_devices_of_the_image_need_no_declaration(lab, engine, program, image):
    before = lab.files()
    vm = engine.create("VirtualMachine", program(image))
    assert (vm.outputs["numCpus"], vm.outputs["vappTransports"]) == (2, ["iso"])
    assert vm.refresh().op == vm.preview().op == "same"
    vm.up(program(image, annotation="changed"))
    devices = [type(device).__name__ for device in lab.vm(vm.id).config.hardware.device]
    assert {"VirtualCdrom", "VirtualDisk", "VirtualVmxnet3"} <= {d.split(".")[-1] for d in devices}
    vm.destroy()
    assert lab.files() == before


def test_case_29_three_disks_take_one_download(lab, engine, program, web):
    disks = [disk(300_000, seed) for seed in range(3)]
    web.add("three.ova", ova(*disks))
    engine.create("VirtualMachine", program(f"http://{web.address}/latest/three.ova"))
    assert arrived(lab) == sums(*disks)
    assert sum(web.sent) == len(web.files["three.ova"])


def test_loose_compressed_chunks_on_a_web_server(lab, engine, program, web):
    packed = gzip.compress(disk(5000))
    for n, start in enumerate(range(0, len(packed), 2000)):
        web.add(f"my disk.vmdk.{n:09}", packed[start : start + 2000])
    text = descriptor({"my disk.vmdk": len(packed)}, 'ovf:compression="gzip" ovf:chunkSize="2000"')
    engine.create("VirtualMachine", program(web.add("a.ovf", text.encode()) + "?token=1"))
    assert arrived(lab) == sums(disk(5000))


def test_networks_come_from_the_map_or_the_adapters(lab, engine, program, save):
    image = save("two.ova", ova(networks=["front", "back"]))
    engine.create(
        "VirtualMachine", program(image, "a", {"ovfNetworkMap": {"back": "dvportgroup-12"}})
    )
    adapters = [{"networkId": "dvportgroup-12"}, {"networkId": lab.network_id}]
    engine.create("VirtualMachine", program(image, "b", networkInterfaces=adapters))
    networks = {name: [nic["network"] for nic in lab.describe(name)["nics"]] for name in "ab"}
    assert networks == {"a": ["VM Network", "DC0_DVPG0"], "b": ["DC0_DVPG0", "VM Network"]}


def test_an_iso_in_the_image_is_uploaded_with_the_disk(lab, engine, program, save):
    iso, drive = b"CD001" * 100, "<rasd:InstanceID>5<"
    text = descriptor({"d.vmdk": 2048}).replace(
        "</References>", '<File ovf:id="cd" ovf:href="seed.iso" ovf:size="500"/></References>'
    )
    text = text.replace(drive, f"<rasd:HostResource>ovf:/file/cd</rasd:HostResource>{drive}")
    image = save("a.ova", pack({"a.ovf": text.encode(), "d.vmdk": disk(), "seed.iso": iso}))
    vm = engine.create("VirtualMachine", program(image))
    assert sorted(arrived(lab)) == sums(iso, disk())
    assert vm.refresh().op == vm.preview().op == "same"


def test_into_a_vapp_on_a_datastore_cluster(lab, engine, program, image):
    vapp = engine.create("VappContainer", {"name": "shop", "parentResourcePoolId": lab.pool_id})
    pod, before = lab.find("DC0/datastore/DC0_POD0"), lab.files()
    place = {"resourcePoolId": vapp.id, "datastoreId": None, "datastoreClusterId": pod._moId}
    vm = engine.resource("VirtualMachine")
    vm.up(program(image, **place))
    assert lab.vm(vm.id).resourcePool._moId == vapp.id
    assert lab.vm(vm.id).datastore[0] in pod.childEntity
    assert vm.refresh().op == vm.preview().op == "same"
    vm.destroy()
    assert lab.files() == before


def test_a_cluster_without_drs_needs_no_host(lab, engine, program, image):
    cluster = lab.object("ClusterComputeResource", "domain-c28")
    off = vim.cluster.ConfigSpecEx(drsConfig=vim.cluster.DrsConfigInfo(enabled=False))
    lab.wait(cluster.ReconfigureComputeResource_Task(off, True))
    lab.wait(cluster.host[0].DisconnectHost_Task())
    pool = cluster.resourcePool._moId
    vms = [
        engine.create("VirtualMachine", program(image, n, resourcePoolId=pool), n) for n in "abc"
    ]
    assert {vm.outputs["hostSystemId"] for vm in vms} == {host._moId for host in cluster.host[1:]}


@pytest.mark.parametrize(("option", "cpus"), [(None, 2), ("large", 8)])
def test_a_deployment_option_picks_the_hardware(lab, engine, program, save, option, cpus):
    text = descriptor({"disk.vmdk": len(disk())})
    options = """<DeploymentOptionSection><Info/>
        <Configuration ovf:id="large"/><Configuration ovf:id="small" ovf:default="true"/>
    </DeploymentOptionSection>"""
    item = re.search("<Item>.*?</Item>", text)[0]
    small = item.replace("<Item>", '<Item ovf:configuration="small">')
    large = small.replace("small", "large").replace("Quantity>2<", "Quantity>8<")
    text = text.replace(item, small + large).replace("<VirtualSystem ", options + "<VirtualSystem ")
    image = save("sizes.ova", pack({"sizes.ovf": text.encode(), "disk.vmdk": disk()}))
    vm = engine.create("VirtualMachine", program(image, deploy={"deploymentOption": option}))
    assert lab.vm(vm.id).config.hardware.numCPU == vm.outputs["numCpus"] == cpus


def test_hidden_properties_on_request(lab, engine, program, image):
    hidden = {"enableHiddenProperties": True}
    vm = engine.create("VirtualMachine", program(image, deploy=hidden, properties={"build": "8"}))
    vm.up(program(image, deploy=hidden, properties={"build": "9"}))
    assert [boot["properties"]["build"] for boot in lab.boots("web")] == ["8", "9"]


def test_another_image_replaces_the_vm_and_its_certificate_setting_does_not(
    engine, program, image, save
):
    vm = engine.create("VirtualMachine", program(image))
    assert vm.preview(program(image, deploy={"allowUnverifiedSslCert": True})).op != "replace"
    assert vm.preview(program(save("next.ova", ova())) | {"allowReplace": True}).op == "replace"


def test_a_host_is_trusted_by_the_thumbprint_that_vcenter_gives(
    start_lab, new_engine, image, tmp_path
):
    lab = start_lab("-cert-file", str(tmp_path / "lab.pem"))
    engine = new_engine(
        lab, env={"SSL_CERT_FILE": str(tmp_path / "lab.pem")}, allowUnverifiedSsl=False
    )
    place = {"resourcePoolId": lab.pool_id, "datastoreId": lab.datastore_id}
    engine.create("VirtualMachine", place | {"name": "a", "ovfDeploy": {"localOvfPath": image}})
    lab.control("POST", "/transfers", wrongThumbprint=True)
    with pytest.raises(Failed, match="not trusted"):
        engine.create("VirtualMachine", place | {"name": "b", "ovfDeploy": {"localOvfPath": image}})
    assert arrived(lab) == sums(disk())


def with_small_disks(text):
    """A real descriptor's files. The manifest vouches for disks that are smaller than it says."""
    names = re.findall(r'<(?:ovf:)?File [^>]*href="([^"]*)"', text)
    checksum = image_files()["cloud.mf"].decode().split()[-1]
    manifest = "".join(f"SHA256({name})= {checksum}\n" for name in names)
    return dict.fromkeys(names, disk()) | {"image.mf": manifest.encode()}


@pytest.mark.parametrize("flags", [[], ["-esxi"]], ids=["vcenter", "esxi"])
def test_real_descriptors_in_turn_with_each_spelling(start_lab, new_engine, save, flags):
    spellings = [
        lambda text: text.encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("UTF-8", "UTF-16", 1).encode("utf-16"),
        lambda text: re.sub(r"([<\s/])ovf:(?=\w)", r"\1o:", text).replace(":ovf=", ":o=").encode(),
    ]
    lab = start_lab(*flags)
    engine, refused = new_engine(lab), {}
    place = {"resourcePoolId": lab.pool_id, "datastoreId": lab.datastore_id, "powerState": "off"}
    with engine.shared():
        for n, path in enumerate(sorted(shared("real/ovf").glob("*.ovf")), start=len(flags)):
            text = path.read_text()
            entries = with_small_disks(text) | {"my image.OVF": spellings[n % len(spellings)](text)}
            source = {"localOvfPath": save(f"image {n}.OVA", pack(entries))}
            try:
                vm = engine.create("VirtualMachine", place | {"ovfDeploy": source}, f"vm{n}")
                assert vm.refresh().op == vm.preview().op == "same", path.name
            except Failed as error:
                refused[path.name] = str(error)
    assert list(refused) == ["category-grouping.ovf", "virtualsystemcollection.ovf"], refused
    # Its disk has neither a file nor a size.
    assert "capacity" in refused["category-grouping.ovf"]
    assert "a collection of machines" in refused["virtualsystemcollection.ovf"]
