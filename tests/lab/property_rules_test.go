package main

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

func (b *bench) onlyPropertyRule(rule fields) {
	b.Helper()
	b.control("DELETE", "/property-rules", nil, nil)
	b.post("/property-rules", rule)
}

func TestPropertyRulesChangeOneObjectsProperty(t *testing.T) {
	b := newBench(t, options{})
	vm, other := b.clone("web", nil, false), b.clone("other", nil, false)
	annotation := func() string {
		var narrow mo.VirtualMachine
		must(vm.Properties(ctx, vm.Reference(), []string{"config.annotation"}, &narrow))
		b.equal(valueOf(narrow.Config).Annotation, b.props(vm).Config.Annotation)
		return valueOf(narrow.Config).Annotation
	}
	for _, test := range []struct {
		rule          fields
		before, after string
	}{
		{fields{"kind": "ignore"}, "old", "old"},
		{fields{"kind": "blank"}, "", ""},
		{fields{"kind": "blank", "onlyChanges": true}, "old", ""},
		{fields{"kind": "rewrite", "value": "third"}, "third", "third"},
		{fields{"kind": "rewrite", "value": "third", "onlyChanges": true}, "old", "third"},
	} {
		b.equal(outcome(vm.Reconfigure(ctx, configSpec{Annotation: "old"})), "")
		test.rule["object"], test.rule["path"] = "web", "config.annotation"
		b.onlyPropertyRule(test.rule)
		b.equal(annotation(), test.before)
		b.equal(outcome(vm.Reconfigure(ctx, configSpec{Annotation: "new"})), "")
		b.equal(annotation(), test.after)
		b.equal(b.props(other).Config.Annotation, "Linux template")
		b.control("DELETE", "/property-rules", nil, nil)
		b.equal(annotation(), "new")
	}
}

func TestPropertyRulesChooseEntriesOfLists(t *testing.T) {
	b := newBench(t, options{})
	vm := b.clone("web", nil, false)
	sizes := func() (found []int64) {
		for _, disk := range disksOf(b.props(vm).Config) {
			found = append(found, disk.CapacityInKB>>20)
		}
		return found
	}
	b.onlyPropertyRule(fields{"kind": "rewrite", "path": "config.hardware.device[key=2001].capacityInKB", "value": 7 << 20})
	b.equal(sizes(), []int64{20, 7})
	b.onlyPropertyRule(fields{"kind": "blank", "path": "config.hardware.device[key=2000]"})
	b.equal(sizes(), []int64{10})
	b.onlyPropertyRule(fields{"kind": "ignore", "path": "config.hardware.device[@type=VirtualDisk]"})
	b.equal(sizes(), []int64{20, 10})
	b.equal(outcome(vm.Reconfigure(ctx, changing("add", "create", diskAt(2, "")))), "")
	b.equal(sizes(), []int64{20, 10})
	var rules []propertyRule
	b.control("GET", "/property-rules", nil, &rules)
	b.equal(rules[0].Fired > 0, true)
	b.control("DELETE", "/property-rules", nil, nil)
	b.equal(sizes(), []int64{20, 10, 1})
}

func TestPropertyRulesChangeMethodsAndREST(t *testing.T) {
	b := newBench(t, options{})
	b.onlyPropertyRule(fields{"kind": "rewrite", "method": "RetrieveAllPermissions", "path": "returnval.principal", "value": "nobody"})
	b.equal(ok(object.NewAuthorizationManager(b.client).RetrieveAllPermissions(ctx))[0].Principal, "nobody")

	client := rest.NewClient(b.client)
	must(client.Login(ctx, url.UserPassword(b.lab.user(), password)))
	manager := tags.NewManager(client)
	id := ok(manager.CreateCategory(ctx, &tags.Category{Name: "tier", Description: "old", Cardinality: "SINGLE"}))
	description := func() string { return ok(manager.GetCategory(ctx, id)).Description }
	b.onlyPropertyRule(fields{"kind": "ignore", "url": id, "path": "value.description"})
	b.equal(description(), "old")
	must(manager.UpdateCategory(ctx, &tags.Category{ID: id, Description: "new"}))
	b.equal(description(), "old")
	b.onlyPropertyRule(fields{"kind": "blank", "url": id, "path": "value.description"})
	b.equal(description(), "")
	b.onlyPropertyRule(fields{"kind": "rewrite", "url": id, "path": "value.description", "value": "third"})
	b.equal(description(), "third")
	b.onlyPropertyRule(fields{"kind": "rewrite", "url": id, "path": ".", "value": fields{"value": fields{"description": "all"}}})
	b.equal(description(), "all")
	b.onlyPropertyRule(fields{"kind": "blank", "url": "/elsewhere", "path": "value.description"})
	b.equal(description(), "new")
}

func TestBadPropertyRulesAreRefused(t *testing.T) {
	b := newBench(t, options{})
	for _, rule := range []fields{
		{"kind": "round", "path": "name"},
		{"kind": "blank"},
		{"kind": "blank", "path": "config.extraConfig[0]"},
		{"kind": "blank", "path": "name", "value": "a"},
		{"kind": "rewrite", "path": "name"},
		{"kind": "rewrite", "path": "config.extraConfig[key=a]", "value": "a"},
		{"kind": "blank", "path": "name", "object": "web", "url": "/api"},
	} {
		b.equal(b.control("POST", "/property-rules", rule, nil), http.StatusBadRequest)
	}
}

func TestOnlyTheGuestSeesVAppPasswords(t *testing.T) {
	b := newBench(t, options{})
	password, host := newVAppProperty(0, "password", "password(8..)", "by default", true), newVAppProperty(1, "hostname", "string", "", true)
	password.Info.Value, host.Info.Value = "open sesame", "web"
	vm := b.clone("web", &configSpec{VAppConfig: &types.VmConfigSpec{Property: []types.VAppPropertySpec{password, host}}}, false)
	b.equal(outcome(vm.PowerOn(ctx)), "")
	reported := b.props(vm).Config.VAppConfig.GetVmConfigInfo().Property
	b.equal([]string{reported[0].Value, reported[0].DefaultValue, reported[1].Value}, []string{"", "", "web"})
	var seen []boot
	b.control("GET", "/boots/web", nil, &seen)
	b.equal(seen[0].Properties["password"], "open sesame")
}
