name: ubuntu-ova-ts
description: An Ubuntu cloud image on vCenter, set up through its vApp properties
runtime: nodejs
plugins:
  providers:
    - name: vsphere
      path: ../../target/debug
