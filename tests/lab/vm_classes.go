package main

import (
	"maps"
	"net/http"
)

// Source for this file: REST reference, VirtualMachineClasses. The simulator's spelling of several fields is not
// vCenter's. That a reservation of 0 is left out is general knowledge, unchecked.

const vmClassesPath = "/api/vcenter/namespace-management/virtual-machine-classes"

var noVMClass = &refusal{"not_found", "There is no such VM class."}

func init() {
	onPlatform("POST "+vmClassesPath, func(p *platform, r *http.Request) (any, *refusal) {
		spec := bodyOf[document](r)
		id, _ := spec["id"].(string)
		if p.classes[id] != nil {
			return nil, &refusal{"already_exists", "The VM class exists already."}
		}
		p.classes[id] = document{"description": "", "namespaces": noItems, "vms": noItems, "messages": noItems, "config_status": "READY"}
		editVMClass(p.classes[id], spec)
		return nil, nil
	})
	onPlatform("GET "+vmClassesPath, func(p *platform, _ *http.Request) (any, *refusal) {
		all := []document{}
		for _, class := range p.classes {
			all = append(all, class)
		}
		return all, nil
	})
	onClass := func(verb string, f func(p *platform, class document, r *http.Request) any) {
		onPlatform(verb+" "+vmClassesPath+"/{id}", func(p *platform, r *http.Request) (any, *refusal) {
			if class := p.classes[r.PathValue("id")]; class != nil {
				return f(p, class, r), nil
			}
			return nil, noVMClass
		})
	}
	onClass("GET", func(_ *platform, class document, _ *http.Request) any { return class })
	onClass("PATCH", func(_ *platform, class document, r *http.Request) any {
		editVMClass(class, bodyOf[document](r))
		return nil
	})
	onClass("DELETE", func(p *platform, _ document, r *http.Request) any {
		delete(p.classes, r.PathValue("id"))
		return nil
	})
}

func editVMClass(class, spec document) {
	// govmomi, and so the bridged provider, writes it in lower case.
	if memory, sent := spec["memory_mb"]; sent {
		spec["memory_MB"] = memory
		delete(spec, "memory_mb")
	}
	maps.Copy(class, spec)
	maps.DeleteFunc(class, func(_ string, value any) bool { return value == 0.0 })
}
