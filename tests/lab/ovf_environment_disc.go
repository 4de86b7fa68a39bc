package main

import (
	"path"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"
)

// With the iso transport, vCenter puts the vApp properties on a disc in the client drive at power-on. At
// power-off the file goes, and the backing stays without its datastore. Source: the Terraform provider's
// CD-ROM code and its change 440.

const environmentDiscPrefix = "_ovfenv-"

// environmentDisc returns the drive's backing if it is such a disc, or nil.
func environmentDisc(drive *types.VirtualCdrom) *types.VirtualCdromIsoBackingInfo {
	iso, ok := drive.Backing.(*types.VirtualCdromIsoBackingInfo)
	if !ok || !strings.HasPrefix(path.Base(iso.FileName), environmentDiscPrefix) {
		return nil
	}
	return iso
}

func (l *lab) insertEnvironmentDisc(vm *machine) {
	config := vm.Config
	if config.VAppConfig == nil || !slices.Contains(config.VAppConfig.GetVmConfigInfo().OvfEnvironmentTransport, "iso") {
		return
	}
	for _, drive := range devicesOf[*types.VirtualCdrom](config) {
		if _, isClient := as[*types.VirtualDeviceRemoteDeviceBackingInfo](drive.Backing); isClient || environmentDisc(drive) != nil {
			file := l.knownFile(config.Files.VmPathName).directory().join(environmentDiscPrefix + fileStem(config.Name) + ".iso")
			file.write("")
			iso := &types.VirtualCdromIsoBackingInfo{}
			iso.FileName, iso.Datastore = file.String(), ptr(file.datastore.Self)
			drive.Backing, drive.Connectable.Connected = iso, true
			l.record(vm).environmentFile = &file
			return
		}
	}
}

func (l *lab) removeEnvironmentDisc(vm *machine) {
	if record := l.record(vm); record.environmentFile != nil {
		record.environmentFile.remove()
		record.environmentFile = nil
	}
	for _, drive := range devicesOf[*types.VirtualCdrom](vm.Config) {
		if iso := environmentDisc(drive); iso != nil {
			iso.Datastore = nil
		}
	}
}
