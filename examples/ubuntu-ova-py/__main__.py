"""An Ubuntu cloud image on vCenter, set up through its vApp properties."""

import pulumi
import pulumi_vsphere as vsphere

UBUNTU = (
    "https://cloud-images.ubuntu.com/releases/noble/release/ubuntu-24.04-server-cloudimg-amd64.ova"
)

# First: pulumi config set --secret password ...
# The defaults are the lab's names. For your own: pulumi config set datacenter NAME
config = pulumi.Config()
name = config.get("name", "ubuntu-1")

datacenter = vsphere.get_datacenter(name=config.get("datacenter", "DC0"))
cluster = vsphere.get_compute_cluster(
    name=config.get("cluster", "DC0_C0"), datacenter_id=datacenter.id
)
datastore = vsphere.get_datastore(
    name=config.get("datastore", "LocalDS_0"), datacenter_id=datacenter.id
)
network = vsphere.get_network(name=config.get("network", "VM Network"), datacenter_id=datacenter.id)

vm = vsphere.VirtualMachine(
    "ubuntu",
    name=name,
    resource_pool_id=cluster.resource_pool_id,
    datastore_id=datastore.id,
    memory=2048,
    ovf_deploy={"remote_ovf_url": config.get("image", UBUNTU), "disk_provisioning": "thin"},
    disks=[{"label": "system", "size": 20}],
    network_interfaces=[{"network_id": network.id}],
    # The guest reads its properties from a disc that vCenter puts into this drive.
    cdroms=[{"client_device": True}],
    vapp={
        "properties": {
            "instance-id": name,
            "hostname": name,
            "password": config.require_secret("password"),
        }
    },
)

pulumi.export("address", vm.default_ip_address)
