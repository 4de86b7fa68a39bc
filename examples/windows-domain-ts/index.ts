import * as pulumi from "@pulumi/pulumi";
import * as vsphere from "@pulumi/vsphere";

// The defaults are the lab's names. For your own: pulumi config set datacenter NAME
// The two passwords have no default: pulumi config set --secret adminPassword
const config = new pulumi.Config();
const name = config.get("name") ?? "app-1";
const domain = config.get("domain") ?? "ad.example.com";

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
const template = vsphere.getVirtualMachineOutput({
  name: config.get("template") ?? "Templates/Windows Server/windows-template",
  datacenterId,
});

// Size, firmware and disks are not declared, so they are the template's.
const vm = new vsphere.VirtualMachine("app", {
  name,
  resourcePoolId: cluster.resourcePoolId,
  datastoreId: datastore.id,
  networkInterfaces: [{ networkId: network.id, adapterType: template.networkInterfaceTypes[0] }],
  clone: {
    templateUuid: template.id,
    customize: {
      // Minutes. Sysprep and the join restart the guest several times.
      timeout: 30,
      windowsOptions: {
        computerName: name,
        adminPassword: config.requireSecret("adminPassword"),
        joinDomain: domain,
        domainAdminUser: config.get("joinUser") ?? `joiner@${domain}`,
        domainAdminPassword: config.requireSecret("joinPassword"),
        // Such as OU=Servers,DC=ad,DC=example,DC=com. Needs vSphere 8.0 U2.
        domainOu: config.get("ou"),
      },
      networkInterfaces: [
        {
          ipv4Address: config.get("address") ?? "192.0.2.10",
          ipv4Netmask: config.getNumber("netmask") ?? 24,
          // The guest finds the domain's controllers through this server.
          dnsServerLists: [config.get("dnsServer") ?? "192.0.2.53"],
          dnsDomain: domain,
        },
      ],
      ipv4Gateway: config.get("gateway") ?? "192.0.2.1",
    },
  },
});

// Known only once customization has succeeded and the guest reports it.
export const address = vm.defaultIpAddress;
