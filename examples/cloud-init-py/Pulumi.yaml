name: cloud-init-py
description: A Linux clone with two disks, set up by cloud-init
runtime:
  name: python
  options:
    virtualenv: venv
packages:
  vsphere: vsphere@6.1.1
