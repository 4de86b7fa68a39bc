name: golden-image-py
description: An Ubuntu image, built from its ISO, published in a library and cloned three times
runtime:
  name: python
  options:
    virtualenv: venv
packages:
  vsphere: vsphere@6.1.1
