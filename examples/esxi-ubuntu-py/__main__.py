"""Three Ubuntu cloud VMs on a standalone ESXi host, from one download."""

import base64

import pulumi
import pulumi_vsphere as vsphere

UBUNTU = (
    "https://cloud-images.ubuntu.com/releases/noble/release/ubuntu-24.04-server-cloudimg-amd64.ova"
)
# VMware sets 00:50:56:00:00:00 to 00:50:56:3f:ff:ff aside for static addresses.
MACS = {
    "ubuntu-1": "00:50:56:00:01:01",
    "ubuntu-2": "00:50:56:00:01:02",
    "ubuntu-3": "00:50:56:00:01:03",
}
USER_DATA = """#cloud-config
packages:
  - nginx
"""

# First: pulumi config set --secret password ...
config = pulumi.Config()

# A standalone host is its own datacenter, so no lookup needs to name one.
host = vsphere.get_host()
datastore = vsphere.get_datastore(name=config.get("datastore", "datastore1"))
network = vsphere.get_network(name=config.get("network", "VM Network"))

for name, mac in MACS.items():
    vm = vsphere.VirtualMachine(
        name,
        name=name,
        resource_pool_id=host.resource_pool_id,
        datastore_id=datastore.id,
        num_cpus=2,
        memory=2048,
        ovf_deploy={
            "remote_ovf_url": config.get("image", UBUNTU),
            "disk_provisioning": "thin",
        },
        disks=[{"label": "boot", "size": 35}],
        network_interfaces=[
            {
                "network_id": network.id,
                "adapter_type": "e1000",
                "use_static_mac": True,
                "mac_address": mac,
            }
        ],
        vapp={
            "properties": {
                "instance-id": name,
                "hostname": name,
                "password": config.require_secret("password"),
                "user-data": base64.b64encode(USER_DATA.encode()).decode(),
            }
        },
    )
    pulumi.export(name, vm.default_ip_address)
