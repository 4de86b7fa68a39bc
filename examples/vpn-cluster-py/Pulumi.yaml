name: vpn-cluster-py
description: Three Linux nodes whose etcd starts only once the VPN between them is up
runtime:
  name: python
  options:
    virtualenv: venv
packages:
  vsphere: vsphere@6.1.1
