name: ubuntu-ova-ts
description: An Ubuntu cloud image on vCenter, set up through its vApp properties
runtime: nodejs
packages:
  vsphere: vsphere@6.1.1
