import * as path from "node:path";

import * as pulumi from "@pulumi/pulumi";
import * as vsphere from "@pulumi/vsphere";

// The defaults are the lab's names. For your own: pulumi config set datacenter NAME
const config = new pulumi.Config();
const name = config.get("name") ?? "app-1";
const adminPassword = config.requireSecret("adminPassword");
const folder = config.get("folder") ?? "C:\\Provisioning";
// Only if the guest is behind a tunnel: the port on this machine that leads to its WinRM.
const tunnelPort = config.getNumber("tunnelPort");

const datacenterId = vsphere.getDatacenterOutput({ name: config.get("datacenter") ?? "DC0" }).id;
const lookUp = (key: string, fallback: string) => ({ name: config.get(key) ?? fallback, datacenterId });
const template = vsphere.getVirtualMachineOutput(lookUp("template", "windows-template"));

const vm = new vsphere.VirtualMachine("vm", {
  name,
  resourcePoolId: vsphere.getComputeClusterOutput(lookUp("cluster", "DC0_C0")).resourcePoolId,
  datastoreId: vsphere.getDatastoreOutput(lookUp("datastore", "LocalDS_0")).id,
  networkInterfaces: [{ networkId: vsphere.getNetworkOutput(lookUp("network", "VM Network")).id }],
  clone: {
    templateUuid: template.id,
    customize: {
      networkInterfaces: [{}],
      windowsOptions: {
        computerName: name,
        adminPassword,
        autoLogon: true,
        runOnceCommandLists: ["powershell -Command Enable-PSRemoting -Force -SkipNetworkProfileCheck"],
      },
    },
  },
});

// Each step waits until WinRM answers. With virtualMachineId, a new VM gets every step again.
const connection = {
  type: "winrm",
  host: tunnelPort ? "127.0.0.1" : vm.defaultIpAddress,
  port: tunnelPort,
  password: adminPassword,
  virtualMachineId: vm.id,
};

const source = new pulumi.asset.FileArchive(path.join(__dirname, "files"));
const files = new vsphere.guest.Copy("files", { connection, source, remotePath: folder });

const agent = new vsphere.guest.Command(
  "agent",
  {
    connection,
    // Values travel as variables, so they need no quoting.
    environment: {
      FOLDER: folder,
      PACKAGE: config.require("agentPackage"),
      SERVER: config.get("agentServer") ?? "puppet",
    },
    create: '& "$env:FOLDER\\install.ps1" -Package $env:PACKAGE -Server $env:SERVER',
    reboot: "always",
    logging: "stdoutAndStderr",
  },
  { dependsOn: files },
);

new vsphere.guest.Ready(
  "running",
  { connection, command: "if ((Get-Service puppet).Status -ne 'Running') { exit 1 }" },
  { dependsOn: agent },
);

export const address = vm.defaultIpAddress;
