package main

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, CustomizeVM_Task, CustomizationSpec and GuestInfoCustomizationInfo.

func init() {
	onTask("VirtualMachine", func(c *call, vm *machine, r *types.CustomizeVM_Task) (any, fault) {
		if vm.Config.Template {
			return nil, &types.NotSupported{}
		}
		f := cmp.Or(requirePower(vm, poweredOff), refuseSecondCustomization(vm.Config), checkCustomization(vm.Config, &r.Spec))
		return nil, ifNoFault(f, func() { c.scheduleCustomization(vm, &r.Spec) })
	})
	onMethod("VirtualMachine", func(_ *call, vm *machine, r *types.CheckCustomizationSpec) (none, fault) {
		return nil, checkCustomization(vm.Config, &r.Spec)
	})
}

var (
	linuxHostName       = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$`)
	windowsComputerName = regexp.MustCompile(`^[A-Za-z0-9-]{1,15}$`)
)

func refuseSecondCustomization(config *vmConfig) fault {
	if config.Tools.PendingCustomization != "" {
		return explain(&types.CustomizationPending{}, "The virtual machine already has a customization pending.")
	}
	return nil
}

func checkCustomization(config *vmConfig, spec *types.CustomizationSpec) fault {
	if f := checkIdentity(config, spec.Identity); f != nil {
		return f
	}
	nics := nicsOf(config)
	if _, cloudInit := spec.Identity.(*types.CustomizationCloudinitPrep); !cloudInit && len(nics) != len(spec.NicSettingMap) {
		mismatch := &types.NicSettingMismatch{NumberOfNicsInSpec: int32(len(spec.NicSettingMap)), NumberOfNicsInVM: int32(len(nics))}
		return explain(mismatch, "The number of network adapter settings in the customization specification: %d does not match the number of network adapters present in the virtual machine: %d.", len(spec.NicSettingMap), len(nics))
	}
	for _, mapping := range spec.NicSettingMap {
		known := slices.ContainsFunc(nics, func(nic *types.VirtualEthernetCard) bool { return sameMAC(nic.MacAddress, mapping.MacAddress) })
		if mapping.MacAddress != "" && !known {
			return invalidArgument("spec.nicSettingMap.macAddress")
		}
		if f := checkAdapter(mapping.Adapter); f != nil {
			return f
		}
	}
	return nil
}

func sameMAC(a, b string) bool { return strings.EqualFold(a, b) }

func checkIdentity(config *vmConfig, identity types.BaseCustomizationIdentitySettings) fault {
	fixed := func(name types.BaseCustomizationName, valid *regexp.Regexp) bool {
		f, isFixed := name.(*types.CustomizationFixedName)
		return name != nil && (!isFixed || valid.MatchString(f.Name) && (!isWindows(config) || strings.Trim(f.Name, "0123456789") != ""))
	}
	forWindows := true
	switch identity := identity.(type) {
	case *types.CustomizationLinuxPrep:
		if forWindows = false; !fixed(identity.HostName, linuxHostName) {
			return invalidArgument("spec.identity.hostName")
		}
	case *types.CustomizationCloudinitPrep:
		forWindows = false
	case *types.CustomizationSysprep:
		join := identity.Identification
		switch {
		case !fixed(identity.UserData.ComputerName, windowsComputerName):
			return invalidArgument("spec.identity.userData.computerName")
		case identity.UserData.FullName == "" || identity.UserData.OrgName == "":
			return invalidArgument("spec.identity.userData")
		case join.JoinDomain != "" && (join.JoinWorkgroup != "" || join.DomainAdmin == "" || join.DomainAdminPassword == nil):
			return invalidArgument("spec.identity.identification")
		}
	case *types.CustomizationSysprepText:
	default:
		return invalidArgument("spec.identity")
	}
	if forWindows != isWindows(config) {
		return invalidArgument("spec.identity")
	}
	return nil
}

func checkAdapter(settings types.CustomizationIPSettings) fault {
	is := func(family func(netip.Addr) bool, texts ...string) bool {
		return !slices.ContainsFunc(texts, func(text string) bool {
			address, err := netip.ParseAddr(text)
			return err != nil || !family(address)
		})
	}
	const property = "spec.nicSettingMap.adapter."
	switch ip := settings.Ip.(type) {
	case nil, *types.CustomizationUnknownIpGenerator:
		return invalidArgument(property + "ip")
	case *types.CustomizationFixedIp:
		if !is(netip.Addr.Is4, ip.IpAddress) {
			return invalidArgument(property + "ip.ipAddress")
		}
		if _, valid := maskLength(settings.SubnetMask); !valid {
			return invalidArgument(property + "subnetMask")
		}
	}
	v6 := valueOf(settings.IpV6Spec)
	if !is(netip.Addr.Is4, settings.Gateway...) || !is(netip.Addr.Is6, v6.Gateway...) {
		return invalidArgument(property + "gateway")
	}
	for _, generator := range v6.Ip {
		if ip, ok := generator.(*types.CustomizationFixedIpV6); ok && (!is(netip.Addr.Is6, ip.IpAddress) || ip.SubnetMask < 1 || ip.SubnetMask > 128) {
			return invalidArgument(property + "ipV6Spec.ip")
		}
	}
	return nil
}

// scheduleCustomization leaves guest.customizationInfo alone, so a clone still shows its source's result.
func (l *lab) scheduleCustomization(vm *machine, spec *types.CustomizationSpec) {
	l.record(vm).guest.pending = deepCopy(spec)
	vm.Config.Tools.PendingCustomization = "imcf-" + vm.Config.Uuid[:6]
	bumpChangeVersion(vm.Config)
}

func (l *lab) setCustomizationInfo(vm *machine, status string, start, end *time.Time, message string) {
	l.record(vm).guest.inheritedStatus = false
	if !l.noCustomizationInfo {
		vm.Guest.CustomizationInfo = &types.GuestInfoCustomizationInfo{CustomizationStatus: "TOOLSDEPLOYPKG_" + status, StartTime: start, EndTime: end, ErrorMsg: message}
	}
}

func customizationLog(vm *machine) types.CustomizationEvent {
	if isWindows(vm.Config) {
		return types.CustomizationEvent{LogLocation: "C:/Windows/TEMP/vmware-imc/guestcust.log"}
	}
	return types.CustomizationEvent{LogLocation: "/var/log/vmware-imc/toolsDeployPkg.log"}
}

func (l *lab) startCustomization(vm *machine) {
	l.setCustomizationInfo(vm, "RUNNING", ptr(now()), nil, "")
	l.postVMEvent(vm, &types.CustomizationStartedEvent{CustomizationEvent: customizationLog(vm)}, "Started customization of VM "+vm.Name+".")
}

func (l *lab) endCustomization(vm *machine, script guestScript) {
	g, started := &l.record(vm).guest, valueOf(vm.Guest.CustomizationInfo).StartTime
	if script.Story == "fail" {
		failed := types.CustomizationFailed{CustomizationEvent: customizationLog(vm)}
		message := "An error occurred while customizing VM " + vm.Name + ". For details reference the log file " + failed.LogLocation + " in the guest OS."
		l.setCustomizationInfo(vm, "FAILED", started, ptr(now()), message)
		if isWindows(vm.Config) {
			l.postVMEvent(vm, &types.CustomizationSysprepFailed{CustomizationFailed: failed, SysprepVersion: "10.0", SystemVersion: "10.0"}, message)
		} else {
			l.postVMEvent(vm, &types.CustomizationUnknownFailure{CustomizationFailed: failed}, message)
		}
	} else {
		g.applied, vm.Guest.HostName = g.pending, customizedHostName(vm, g.pending.Identity)
		l.setCustomizationInfo(vm, "SUCCEEDED", started, ptr(now()), "")
		l.postVMEvent(vm, &types.CustomizationSucceeded{CustomizationEvent: customizationLog(vm)}, "Customization of VM "+vm.Name+" succeeded.")
	}
	g.pending, vm.Config.Tools.PendingCustomization = nil, ""
	for range script.BuryEvents {
		l.postVMEvent(vm, &types.VmAcquiredTicketEvent{TicketType: "webmks"}, "A ticket for "+vm.Name+" has been acquired")
	}
}

func customizedHostName(vm *machine, identity types.BaseCustomizationIdentitySettings) string {
	var name types.BaseCustomizationName
	switch identity := identity.(type) {
	case *types.CustomizationLinuxPrep:
		name = identity.HostName
	case *types.CustomizationSysprep:
		name = identity.UserData.ComputerName
	}
	if fixed, ok := name.(*types.CustomizationFixedName); ok {
		return fixed.Name
	}
	return unescapeName(vm.Name)
}
