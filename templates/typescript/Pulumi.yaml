name: ${PROJECT}
description: ${DESCRIPTION}
runtime:
  name: nodejs
  options:
    packagemanager: npm
packages:
  vsphere: vsphere@6.1.1

template:
  displayName: A vSphere virtual machine in TypeScript
  description: Clones a vSphere template
  quickstart: Export VSPHERE_SERVER, VSPHERE_USER and VSPHERE_PASSWORD first, if you have not.
  config:
    datacenter:
      description: The datacenter
      default: DC0
    cluster:
      description: The cluster to run the VM in
      default: DC0_C0
    datastore:
      description: The datastore for its disks
      default: LocalDS_0
    network:
      description: The network to connect it to
      default: VM Network
    template:
      description: The template to clone, with VMware Tools
      default: linux-template
