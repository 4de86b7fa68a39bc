package main

import (
	"maps"
	"net/http"

	"github.com/vmware/govmomi/vapi/namespace"
)

// Source for this file: REST reference, Namespaces Instances. The first version of each operation names a
// cluster, and the second a Supervisor.

type supervisorNamespace struct {
	progress
	supervisor string
	storage    []namespace.StorageSpec
	service    namespace.VmServiceSpec
	used       int
}

const namespacesPath = "/api/vcenter/namespaces/instances"

var noNamespace = &refusal{"not_found", "There is no such namespace."}

func init() {
	onControl("POST /namespace-usage", func(l *lab, _ *http.Request, body struct {
		Name    string
		Storage int
	}) (any, error) {
		n := state[platform](l).namespaces[body.Name]
		if n == nil {
			return nil, errNotFound
		}
		n.used = body.Storage
		return nil, nil
	})
	onPlatform("POST "+namespacesPath, func(p *platform, r *http.Request) (any, *refusal) {
		spec, _, refused := strictBody[namespace.NamespacesInstanceCreateSpec](r)
		if refused != nil {
			return nil, refused
		}
		id, _ := p.supervisorOn(spec.Cluster)
		return nil, p.addNamespace(spec.Namespace, id, &spec.StorageSpecs, &spec.VmServiceSpec)
	})
	onPlatform("POST "+namespacesPath+"/v2", func(p *platform, r *http.Request) (any, *refusal) {
		spec, _, refused := strictBody[namespace.NamespaceInstanceCreateSpecV2](r)
		if refused != nil {
			return nil, refused
		}
		return nil, p.addNamespace(spec.Namespace, spec.Supervisor, spec.StorageSpecs, spec.VmServiceSpec)
	})
	onPlatform("PATCH "+namespacesPath+"/{name}", updateNamespace)
	onPlatform("DELETE "+namespacesPath+"/{name}", func(p *platform, r *http.Request) (any, *refusal) {
		n := p.namespaces[r.PathValue("name")]
		if n == nil {
			return nil, noNamespace
		}
		n.progress = begin("REMOVING")
		return nil, nil
	})
	serveNamespaces(namespacesPath, func(p *platform, id string) document {
		return document{"cluster": p.supervisors[id].topology[0].Clusters[0]}
	})
	serveNamespaces(namespacesPath+"/v2", func(_ *platform, id string) document { return document{"supervisor": id} })
}

func serveNamespaces(path string, parent func(p *platform, supervisor string) document) {
	onPlatform("GET "+path, func(p *platform, _ *http.Request) (any, *refusal) {
		list := []document{}
		for name, n := range p.namespaces {
			entry := parent(p, n.supervisor)
			entry["namespace"], entry["config_status"] = name, n.status
			entry["description"], entry["stats"] = "", namespace.Stats{StorageUsed: n.used}
			list = append(list, entry)
		}
		return list, nil
	})
	onPlatform("GET "+path+"/{name}", func(p *platform, r *http.Request) (any, *refusal) {
		n := p.namespaces[r.PathValue("name")]
		if n == nil {
			return nil, noNamespace
		}
		description, isGone := n.poll(p.stuck)
		if isGone {
			delete(p.namespaces, r.PathValue("name"))
			return nil, noNamespace
		}
		maps.Copy(description, parent(p, n.supervisor))
		description["stats"] = namespace.Stats{StorageUsed: n.used}
		description["description"], description["access_list"] = "", noItems
		description["storage_specs"], description["vm_service_spec"] = append([]namespace.StorageSpec{}, n.storage...), n.service
		return description, nil
	})
}

func (p *platform) addNamespace(name, id string, storage *[]namespace.StorageSpec, service *namespace.VmServiceSpec) *refusal {
	switch s := p.supervisors[id]; {
	case s == nil:
		return noSupervisor
	case s.status != "RUNNING":
		return &refusal{"not_allowed_in_current_state", "The Supervisor is not running."}
	case p.namespaces[name] != nil:
		return &refusal{"already_exists", "The namespace exists already."}
	}
	n := &supervisorNamespace{progress: begin("CONFIGURING"), supervisor: id}
	if storage != nil {
		n.storage = *storage
	}
	if service != nil {
		n.service = *service
	}
	p.namespaces[name] = n
	return nil
}

// updateNamespace replaces each list that is sent, and keeps the others.
func updateNamespace(p *platform, r *http.Request) (any, *refusal) {
	n := p.namespaces[r.PathValue("name")]
	spec, _, refused := strictBody[namespace.NamespacesInstanceUpdateSpec](r)
	if n == nil {
		return nil, noNamespace
	} else if refused != nil {
		return nil, refused
	}
	if spec.StorageSpecs != nil {
		n.storage = spec.StorageSpecs
	}
	if classes := spec.VmServiceSpec.VmClasses; classes != nil {
		n.service.VmClasses = classes
	}
	if libraries := spec.VmServiceSpec.ContentLibraries; libraries != nil {
		n.service.ContentLibraries = libraries
	}
	n.progress = begin("CONFIGURING")
	return nil, nil
}
