name: cloud-init-ts
description: A Linux clone with two disks, set up by cloud-init
runtime: nodejs
plugins:
  providers:
    - name: vsphere
      path: ../../target/debug
