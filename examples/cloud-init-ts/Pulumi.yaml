name: cloud-init-ts
description: A Linux clone with two disks, set up by cloud-init
runtime: nodejs
packages:
  vsphere: vsphere@6.1.1
