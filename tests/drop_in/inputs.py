"""Inputs that the bridged provider lets through, and what must become of them here."""

from dataclasses import dataclass

from never_twice.other_cases import UPDATES


@dataclass
class Row:
    """`$word` in a program is an id from the `ids` fixture, and `$name` an unused name."""

    token: str
    program: dict
    says: str = ""
    """A pattern for the warning or the refusal. Without one, nothing may be said."""
    because: str = ""
    """Why it is refused."""
    unproven: str = ""
    """Why the bridged provider cannot be seen to create it on the lab."""


def small(token, **more):
    return token, UPDATES[token][0] | {"name": "$name"} | more


def vm(**more):
    return "VirtualMachine", {
        "name": "$name",
        "resourcePoolId": "$pool",
        "datastoreId": "$datastore",
        "guestId": "ubuntu64Guest",
        "disks": [{"label": "os", "size": 40}],
        "networkInterfaces": [{"networkId": "$network"}],
        "waitForGuestNetTimeout": 0,
    } | more


def nic(**settings):
    return {"networkInterfaces": [{"networkId": "$network"} | settings]}


def disk(**settings):
    return {"disks": [{"label": "os", "size": 40} | settings]}


def clone(source="$linux", options=None, **more):
    return vm(clone={"templateUuid": source} | (options or {}), **more)


def image(options=None, **more):
    place = {"datacenterId": "$datacenter", "hostSystemId": "host-37"}
    return vm(ovfDeploy={"localOvfPath": "$image"} | (options or {}), **place | more)


LINUX = {"hostName": "web", "domain": "example.test"}
STATIC = {"ipv4Address": "192.0.2.10", "ipv4Netmask": 24}
STATIC_6 = {"ipv6Address": "2001:db8::10", "ipv6Netmask": 64}


def linux(*adapters, cards=None, **settings):
    customize = {"linuxOptions": LINUX, "networkInterfaces": list(adapters or [{}])} | settings
    cards = [{"networkId": "$network"}] * (cards or len(customize["networkInterfaces"]))
    return clone(options={"customize": customize}, networkInterfaces=cards)


def windows(**options):
    customize = {"windowsOptions": {"computerName": "win"} | options, "networkInterfaces": [{}]}
    guest = {"guestId": "windows2019srv_64Guest", "firmware": "efi", "scsiType": "lsilogic-sas"}
    return clone("$windows", {"customize": customize}, **guest)


def stored(kind, **spec):
    return small("GuestOsCustomization", type=kind, spec=spec)


def item(**more):
    return "ContentLibraryItem", {"name": "$name", "libraryId": "$library"} | more


def vnic(**more):
    return "Vnic", {"host": "host-37", "portgroup": "spare"} | more


def supervisor(**network):
    backing = {"backing": {"network": "dvportgroup-12"}}
    return small("SupervisorV2", controlPlane={"network": backing | network})


NTP = {"ntpd": {"enabled": True, "policy": "on", "ntpServers": ["192.0.2.123"]}}
DHCP_AND_STATIC = {"dhcp": True, "ip": "192.0.2.20", "netmask": "255.255.255.0"}
METRIC = {"objectType": "HostSystem", "operator": "isAbove", "metricCounterId": 2}
NAS = {"hostSystemIds": ["host-37"], "remoteHosts": ["nas.invalid"], "remotePath": "/$name"}

NO_MAC = "the lab wants an address, though public programs give none"
LATER = "version 4.17 has no datastorePath"
NO_API = "the lab lacks a call that it makes"

ACCEPTED = {
    "useStaticMac with an empty address": Row(
        *vm(**nic(useStaticMac=True, macAddress="")), "macAddress", unproven=NO_MAC
    ),
    "useStaticMac with no address": Row(
        *vm(**nic(useStaticMac=True)), "macAddress", unproven=NO_MAC
    ),
    "datastorePath on a clone": Row(*clone(datastorePath="teams"), "datastorePath", unproven=LATER),
    "datastorePath on an image": Row(
        *image(datastorePath="teams"), "datastorePath", unproven=LATER
    ),
    "automatic cores below hardware version 20": Row(*clone(numCoresPerSocket=0)),
    "NUMA nodes below hardware version 20": Row(
        *vm(hardwareVersion=19, numCpus=2, numCoresPerNumaNode=2), "numCoresPerNumaNode"
    ),
    "an empty address without useStaticMac": Row(*vm(**nic(useStaticMac=False, macAddress=""))),
    "a word for an address without useStaticMac": Row(*vm(**nic(macAddress="auto")), "macAddress"),
    "empty ids": Row(*clone(hostSystemId="", storagePolicyId="", datacenterId="", folder="")),
    "a disk's empty ids": Row(*clone(**disk(datastoreId="", storagePolicyId=""))),
    "a disk's placeholder for a datastore": Row(*vm(**disk(datastoreId="<computed>"))),
    "ovfMapping on a VM built from nothing": Row(*vm(**nic(ovfMapping="eth0")), "ovfMapping"),
    "ovfMapping on a clone": Row(*clone(**nic(ovfMapping="eth0")), "ovfMapping"),
    "ovfNetworkMap on a clone": Row(
        *clone(options={"ovfNetworkMap": {"a": "$network"}}), "ovfNetworkMap"
    ),
    "ovfStorageMap on a clone": Row(
        *clone(options={"ovfStorageMap": {"a": "$policy"}}), "ovfStorageMap"
    ),
    "ovfNetworkMap of names on a clone": Row(
        *clone(options={"ovfNetworkMap": {"a": "VM Network"}}), "ovfNetworkMap"
    ),
    "a storage group that the library item lacks": Row(
        *clone("$item", {"ovfStorageMap": {"a": "$policy"}}), "ovfStorageMap"
    ),
    "linkedClone of a library item": Row(*clone("$item", {"linkedClone": True}), "linkedClone"),
    "a TPM of version 1.2": Row(*vm(firmware="efi", vtpm={"version": "1.2"}), "vtpm.version"),
    "spaces around DNS servers": Row(
        *linux({"dnsServerLists": [" 192.0.2.53"]}, dnsServerLists=["192.0.2.53", " 192.0.2.54 "])
    ),
    "an empty DNS server": Row(*linux(dnsServerLists=["192.0.2.53", ""])),
    "a name for a DNS server": Row(*linux(dnsServerLists=["ns.example.test"]), "dnsServerLists"),
    "an IPv4 gateway outside the subnet": Row(
        *linux(STATIC, ipv4Gateway="198.51.100.1"), "ipv4Gateway"
    ),
    "an IPv6 gateway outside the subnet": Row(
        *linux(STATIC_6, ipv6Gateway="2001:db9::1"), "ipv6Gateway"
    ),
    "a word for a gateway under DHCP": Row(*linux(ipv4Gateway="dhcp"), "ipv4Gateway"),
    "one address on two adapters": Row(*linux(STATIC, STATIC), "ipv4Address"),
    "a long workgroup": Row(*windows(workgroup="a" * 16), "workgroup"),
    "a stored long computerName": Row(
        *stored("Windows", windowsOptions={"computerName": "a" * 18}), "computerName"
    ),
    "a stored empty fullName": Row(
        *stored("Windows", windowsOptions={"computerName": "a", "fullName": ""}), "fullName"
    ),
    "a stored ipv6Netmask alone": Row(
        *stored("Linux", linuxOptions=LINUX, networkInterfaces=[{"ipv6Netmask": 64}]), "ipv6Netmask"
    ),
    "a stored DNS server with a space": Row(
        *stored("Linux", linuxOptions=LINUX, networkInterfaces=[{"dnsServerLists": [" 192.0.2.5"]}])
    ),
    "datacenterId on a folder of datacenters": Row(
        "Folder",
        {"path": "$name", "type": "datacenter", "datacenterId": "$datacenter"},
        "datacenterId",
    ),
    "a host with two services": Row(
        "Host", UPDATES["Host"][0] | {"services": [NTP] * 2}, "services"
    ),
    "numberOfPorts on an ephemeral group": Row(
        *small("DistributedPortGroup", type="ephemeral", numberOfPorts=8), "numberOfPorts"
    ),
    "link discovery without adapters": Row(
        *small("HostVirtualSwitch", linkDiscoveryOperation="both"), "linkDiscoveryOperation"
    ),
    "beacons without adapters": Row(
        *small("HostVirtualSwitch", beaconInterval=5), "beaconInterval"
    ),
    "dhcp with a static address": Row(*vnic(ipv4=DHCP_AND_STATIC), "dhcp"),
    "an ISO in an item of the default type": Row(*item(fileUrl="$iso"), "type"),
    "parentFolderId on a nested vApp": Row(
        *small("VappContainer", parentResourcePoolId="$vapp", parentFolderId="$folder"),
        "parentFolderId",
    ),
    "an address without a netmask": Row(*linux({"ipv4Address": "192.0.2.10"}), "ipv4Netmask"),
    "a stored Linux type for Windows": Row(
        *stored("Linux", windowsOptions={"computerName": "a"}), "type"
    ),
    "a stored dot in hostName": Row(
        *stored("Linux", linuxOptions=LINUX | {"hostName": "a.test"}), "hostName"
    ),
    "an alarm without thresholds": Row(
        *small("Alarm", description="Idle", metricExpressions=[METRIC]), "red"
    ),
    "failoverHosts without HA": Row(
        *small("ComputeCluster", haAdmissionControlPolicy="failoverHosts"),
        "FailoverHost",
        unproven=NO_API,
    ),
    "proxy settings that are inherited": Row(
        *supervisor(proxy={"settingsSource": "VC_INHERITED", "httpConfig": "http://proxy.invalid"}),
        "settingsSource",
        unproven=NO_API,
    ),
    "two vmServices": Row(
        *small("Namespace", vmServices=[{"vmClasses": ["a"]}] * 2), "vmServices", unproven=NO_API
    ),
}

INVALID = "vSphere refuses it, as the lab does"
UNCHECKED = "vSphere refuses it: general knowledge, unchecked"
NO_NAME = "vSphere refuses it: govmomi's issue 3443"
REFUSED = {
    "two servers with NFS 3": Row(
        *small("NasDatastore", **NAS | {"remoteHosts": ["a.invalid", "b.invalid"]}),
        "remoteHosts",
        INVALID,
    ),
    "Kerberos with NFS 3": Row(
        *small("NasDatastore", **NAS, securityType="SEC_KRB5"), "securityType", INVALID
    ),
    "an empty fullName": Row(*windows(fullName=""), "fullName", NO_NAME),
    "an empty organizationName": Row(*windows(organizationName=""), "organizationName", NO_NAME),
    "a dot in computerName": Row(*windows(computerName="a.test"), "computerName", INVALID),
    "a dot in hostName": Row(
        *linux(linuxOptions=LINUX | {"hostName": "a.test"}), "hostName", INVALID
    ),
    "autoLogon without a password": Row(
        *windows(autoLogon=True),
        "adminPassword",
        "the API reference says that the customization then fails",
    ),
    "a prefix in an address": Row(
        *linux(STATIC | {"ipv4Address": "192.0.2.10/24"}), "ipv4Address", INVALID
    ),
    "more addresses than adapters": Row(*linux({}, {}, cards=1), "networkInterfaces", INVALID),
    "a static MAC that is none": Row(
        *vm(**nic(useStaticMac=True, macAddress="auto")), "macAddress", INVALID
    ),
    "cores that do not divide the CPUs": Row(
        *vm(numCpus=3, numCoresPerSocket=2), "numCpus", INVALID
    ),
    "memory that is no multiple of 4": Row(*vm(memory=1025), "memory", INVALID),
    "a reservation above the memory": Row(
        *vm(memory=1024, memoryReservation=2048), "memoryReservation", INVALID
    ),
    "secure boot with BIOS": Row(
        *vm(firmware="bios", efiSecureBootEnabled=True), "efiSecureBootEnabled", INVALID
    ),
    "a TPM with BIOS": Row(*vm(firmware="bios", vtpm={"version": "2.0"}), "vtpm", INVALID),
    "periodic time without time": Row(
        *vm(syncTimeWithHost=False, syncTimeWithHostPeriodically=True), "syncTimeWithHost", INVALID
    ),
    "an unknown provisioning": Row(
        *image({"diskProvisioning": "slim"}), "diskProvisioning", INVALID
    ),
    "a name for an id": Row(*vm(**nic(networkId="VM Network")), "networkId", INVALID),
    "a limit below the reservation": Row(
        *small("ResourcePool", cpuLimit=1, cpuReservation=2), "cpuLimit", INVALID
    ),
    "a name of 81 characters": Row(*small("ResourcePool", name="a" * 81), "name", INVALID),
    "shaping without rates": Row(*small("HostPortGroup", shapingEnabled=True), "shaping", INVALID),
    "a VLAN range that runs backwards": Row(
        *small("DistributedPortGroup", vlanRanges=[{"minVlan": 9, "maxVlan": 1}]),
        "minVlan",
        UNCHECKED,
    ),
    "an MTU below 1280": Row(*vnic(ipv4={"dhcp": True}, mtu=1000), "mtu", UNCHECKED),
    "a rule without VMs": Row(
        *small("ComputeClusterVmAffinityRule", virtualMachineIds=[]), "virtualMachineIds", UNCHECKED
    ),
}
