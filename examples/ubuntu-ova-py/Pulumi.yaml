name: ubuntu-ova-py
description: An Ubuntu cloud image on vCenter, set up through its vApp properties
runtime:
  name: python
  options:
    virtualenv: venv
packages:
  vsphere: vsphere@6.1.1
