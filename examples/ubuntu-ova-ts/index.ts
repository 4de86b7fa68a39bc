import * as pulumi from "@pulumi/pulumi";
import * as vsphere from "@pulumi/vsphere";

const ubuntu =
  "https://cloud-images.ubuntu.com/releases/noble/release/ubuntu-24.04-server-cloudimg-amd64.ova";

// First: pulumi config set --secret password ...
// The defaults are the lab's names. For your own: pulumi config set datacenter NAME
const config = new pulumi.Config();
const name = config.get("name") ?? "ubuntu-1";

const datacenterId = vsphere.getDatacenterOutput({ name: config.get("datacenter") ?? "DC0" }).id;
const cluster = vsphere.getComputeClusterOutput({
  name: config.get("cluster") ?? "DC0_C0",
  datacenterId,
});
const datastore = vsphere.getDatastoreOutput({
  name: config.get("datastore") ?? "LocalDS_0",
  datacenterId,
});
const network = vsphere.getNetworkOutput({
  name: config.get("network") ?? "VM Network",
  datacenterId,
});

const vm = new vsphere.VirtualMachine("ubuntu", {
  name,
  resourcePoolId: cluster.resourcePoolId,
  datastoreId: datastore.id,
  memory: 2048,
  ovfDeploy: { remoteOvfUrl: config.get("image") ?? ubuntu, diskProvisioning: "thin" },
  disks: [{ label: "system", size: 20 }],
  networkInterfaces: [{ networkId: network.id }],
  // The guest reads its properties from a disc that vCenter puts into this drive.
  cdroms: [{ clientDevice: true }],
  vapp: {
    properties: {
      "instance-id": name,
      hostname: name,
      password: config.requireSecret("password"),
    },
  },
});

export const address = vm.defaultIpAddress;
