package main

import (
	"regexp"
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source: API reference, LicenseManager. That vCenter answers a malformed key with a "diagnostic"
// property is what the Terraform provider expects of real servers.

type licence = types.LicenseManagerLicenseInfo

var licenceKey = regexp.MustCompile(`^[0-9A-Z]{5}(-[0-9A-Z]{5}){4}$`)

func newLicence(key string, labels []types.KeyValue) licence {
	return licence{LicenseKey: key, EditionKey: "esx.enterprisePlus.cpuPackage", Name: "vSphere 8 Enterprise Plus", Total: 16, CostUnit: "cpuPackage", Labels: labels}
}

func licenceIndex(m *mo.LicenseManager, key string) int {
	return slices.IndexFunc(m.Licenses, func(l licence) bool { return l.LicenseKey == key })
}

func init() {
	onMethod("LicenseManager", func(_ *call, m *mo.LicenseManager, r *types.AddLicense) (licence, fault) {
		if !licenceKey.MatchString(r.LicenseKey) {
			return licence{Properties: []types.KeyAnyValue{{Key: "diagnostic", Value: "License is not valid for this product"}}}, nil
		}
		if licenceIndex(m, r.LicenseKey) < 0 {
			m.Licenses = append(m.Licenses, newLicence(r.LicenseKey, r.Labels))
		}
		return m.Licenses[licenceIndex(m, r.LicenseKey)], nil
	})
	onMethod("LicenseManager", func(c *call, m *mo.LicenseManager, r *types.UpdateLicense) (licence, fault) {
		switch {
		case !c.esxi:
			return licence{}, &types.NotSupported{}
		case !licenceKey.MatchString(r.LicenseKey):
			return licence{}, &types.InvalidLicense{}
		}
		m.Licenses = []licence{newLicence(r.LicenseKey, nil)}
		return m.Licenses[0], nil
	})
	onMethod("LicenseManager", func(_ *call, m *mo.LicenseManager, r *types.RemoveLicenseLabel) (none, fault) {
		at := licenceIndex(m, r.LicenseKey)
		if at < 0 {
			return nil, invalidArgument("licenseKey")
		}
		m.Licenses[at].Labels = slices.DeleteFunc(m.Licenses[at].Labels, func(label types.KeyValue) bool { return label.Key == r.LabelKey })
		return nil, nil
	})
	// A host without a key is in evaluation mode.
	aroundMethod("RemoveLicense", func(c *call, next func() (any, fault)) (any, fault) {
		response, f := next()
		if m := find[*mo.LicenseManager](c.lab, c.this); len(m.Licenses) == 0 {
			m.Licenses = []licence{simulator.EvalLicense}
		}
		return response, f
	})
	// Each assignment uses one unit.
	computed("LicenseManager", "licenses", func(c *call, object mo.Reference) any {
		m, _ := as[*mo.LicenseManager](object)
		licences := slices.Clone(m.Licenses)
		if assignments := find[*simulator.LicenseAssignmentManager](c.lab, valueOf(m.LicenseAssignmentManager)); assignments != nil {
			for _, assignment := range assignments.Returnval {
				if at := licenceIndex(m, assignment.AssignedLicense.LicenseKey); at >= 0 {
					licences[at].Used++
				}
			}
		}
		return licences
	})
}
