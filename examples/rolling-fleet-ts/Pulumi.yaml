name: rolling-fleet-ts
description: Five web servers that are restarted and replaced one at a time
runtime: nodejs
packages:
  vsphere: vsphere@6.1.1
