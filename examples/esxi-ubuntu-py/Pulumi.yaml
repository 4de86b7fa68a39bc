name: esxi-ubuntu-py
description: Three Ubuntu cloud VMs on a standalone ESXi host
runtime:
  name: python
  options:
    virtualenv: venv
packages:
  vsphere: vsphere@6.1.1
