package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"

	"github.com/vmware/govmomi/vapi/namespace"
)

// Source for this file: REST reference, Namespace Management Clusters and Supervisors. Requests must fit
// govmomi's types, which real servers accept. The refusals' kinds are general knowledge, unchecked.

type (
	// progress is where vCenter is with a Supervisor or namespace. It moves on as clients poll.
	progress struct {
		status string
		polls  int
	}
	supervisor struct {
		progress
		name     string
		topology []namespace.SupervisorTopologyInfo
		// info is what its clusters report.
		info document
	}
	platform struct {
		stuck       bool
		count       int
		supervisors map[string]*supervisor
		namespaces  map[string]*supervisorNamespace
		classes     map[string]document
	}
)

const (
	supervisorClusters = "/api/vcenter/namespace-management/clusters/{cluster}"
	supervisorsPath    = "/api/vcenter/namespace-management/supervisors"
)

var (
	noSupervisor    = &refusal{"not_found", "There is no such Supervisor."}
	stuckMessages   = []document{{"severity": "ERROR", "details": localizable("A control plane VM does not answer.")}}
	supervisorStats = document{"cpu_used": 0, "cpu_capacity": 0, "memory_used": 0, "memory_capacity": 0, "storage_used": 0, "storage_capacity": 0}
)

func supervisorSummary(name string, status any) document {
	return document{"name": name, "config_status": status, "kubernetes_status": "READY", "stats": supervisorStats}
}

func begin(status string) progress { return progress{status, 3} }

// poll describes the progress, and says whether a removal has ended.
func (p *progress) poll(stuck bool) (description document, isGone bool) {
	if stuck && p.status == "CONFIGURING" {
		return document{"config_status": "ERROR", "messages": stuckMessages}, false
	}
	if p.polls--; p.polls <= 0 && p.status == "CONFIGURING" {
		p.status = "RUNNING"
	}
	return document{"config_status": p.status, "messages": []document{}}, p.polls <= 0 && p.status == "REMOVING"
}

func onPlatform(pattern string, f func(*platform, *http.Request) (any, *refusal)) {
	onREST(pattern, func(l *lab, w http.ResponseWriter, r *http.Request) { l.servePlatform(w, r, f) })
}

func (l *lab) servePlatform(w http.ResponseWriter, r *http.Request, f func(*platform, *http.Request) (any, *refusal)) {
	l.change(func() {
		if id := r.PathValue("cluster"); id != "" && l.get(ref{Type: clusterKind, Value: id}) == nil {
			answerREST(w, r, nil, &refusal{"not_found", "There is no such cluster."})
			return
		}
		result, refused := f(state[platform](l), r)
		answerREST(w, r, result, refused)
	})
}

// strictBody refuses the fields that T lacks. The document tells which fields were sent.
func strictBody[T any](r *http.Request) (typed T, sent document, refused *refusal) {
	body, _ := io.ReadAll(r.Body)
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&typed); err != nil {
		return typed, nil, &refusal{"invalid_argument", err.Error()}
	}
	_ = json.Unmarshal(body, &sent)
	return typed, sent, nil
}

func init() {
	onStart(func(l *lab) error {
		*state[platform](l) = platform{supervisors: map[string]*supervisor{}, namespaces: map[string]*supervisorNamespace{}, classes: map[string]document{}}
		return nil
	})
	onControl("POST /supervisors", func(l *lab, _ *http.Request, body struct{ Stuck bool }) (any, error) {
		state[platform](l).stuck = body.Stuck
		return nil, nil
	})
	onPlatform("POST "+supervisorClusters, switchSupervisor)
	onPlatform("PATCH "+supervisorClusters, updateSupervisor)
	onPlatform("GET "+supervisorClusters, func(p *platform, r *http.Request) (any, *refusal) {
		id, s := p.supervisorOn(r.PathValue("cluster"))
		description := p.pollSupervisor(id)
		if description == nil {
			return nil, &refusal{"unsupported", "The cluster does not have Workloads enabled."}
		}
		maps.Copy(description, document{
			"stat_summary": supervisorStats, "kubernetes_status": "READY", "kubernetes_status_messages": noItems,
			"api_server_management_endpoint": "", "api_server_cluster_endpoint": "", "api_servers": noItems,
		})
		maps.Copy(description, s.info)
		return description, nil
	})

	onPlatform("GET "+path.Dir(supervisorClusters), func(p *platform, _ *http.Request) (any, *refusal) {
		clusters := []document{}
		for _, s := range p.supervisors {
			for _, zone := range s.topology {
				for _, cluster := range zone.Clusters {
					clusters = append(clusters, document{"cluster": cluster, "cluster_name": cluster, "config_status": s.status, "kubernetes_status": "READY", "stats": supervisorStats})
				}
			}
		}
		return clusters, nil
	})

	onPlatform("POST "+supervisorsPath+"/{cluster}", enableOnCluster)
	onREST("POST "+supervisorsPath, enableOnZones)
	onPlatform("GET "+supervisorsPath+"/summaries", func(p *platform, _ *http.Request) (any, *refusal) {
		items := []document{}
		for id, s := range p.supervisors {
			items = append(items, document{"supervisor": id, "info": supervisorSummary(s.name, s.status)})
		}
		return document{"items": items}, nil
	})
	onPlatform("GET "+supervisorsPath+"/{id}/summary", func(p *platform, r *http.Request) (any, *refusal) {
		description := p.pollSupervisor(r.PathValue("id"))
		if description == nil {
			return nil, noSupervisor
		}
		return supervisorSummary(p.supervisors[r.PathValue("id")].name, description["config_status"]), nil
	})
	onPlatform("GET "+supervisorsPath+"/{id}/conditions", func(p *platform, r *http.Request) (any, *refusal) {
		switch s := p.supervisors[r.PathValue("id")]; {
		case s == nil:
			return nil, noSupervisor
		case !p.stuck || s.status != "CONFIGURING":
			return noItems, nil
		}
		return []document{{
			"type": "ControlPlaneReady", "description": localizable("The control plane runs."), "status": "FALSE",
			"reason": "Unreachable", "severity": "ERROR", "messages": stuckMessages,
		}}, nil
	})
	onPlatform("GET /api/vcenter/namespace-management/supervisor-services", func(*platform, *http.Request) (any, *refusal) {
		return []document{{"supervisor_service": "contour.tanzu.vmware.com", "display_name": "contour", "state": "ACTIVATED"}}, nil
	})
	onPlatform("GET "+supervisorsPath+"/{id}/topology", func(p *platform, r *http.Request) (any, *refusal) {
		if s := p.supervisors[r.PathValue("id")]; s != nil {
			return s.topology, nil
		}
		return nil, noSupervisor
	})
}

func (p *platform) supervisorOn(cluster string) (string, *supervisor) {
	for id, s := range p.supervisors {
		for _, zone := range s.topology {
			if slices.Contains(zone.Clusters, cluster) {
				return id, s
			}
		}
	}
	return "", nil
}

// pollSupervisor gives nil for one that is gone, whose namespaces go with it.
func (p *platform) pollSupervisor(id string) document {
	if p.supervisors[id] == nil {
		return nil
	}
	description, isGone := p.supervisors[id].poll(p.stuck)
	if isGone {
		delete(p.supervisors, id)
		maps.DeleteFunc(p.namespaces, func(_ string, n *supervisorNamespace) bool { return n.supervisor == id })
		return nil
	}
	return description
}

func (p *platform) enable(s *supervisor) (any, *refusal) {
	for _, zone := range s.topology {
		for _, cluster := range zone.Clusters {
			if _, other := p.supervisorOn(cluster); other != nil {
				return nil, &refusal{"already_exists", "The cluster " + cluster + " has a Supervisor already."}
			}
		}
	}
	p.count++
	id := fmt.Sprintf("5e1f0000-0000-4000-8000-%012d", p.count)
	s.progress, p.supervisors[id] = begin("CONFIGURING"), s
	return id, nil
}

// zoneOfItsOwn is where vCenter puts a cluster that is enabled without a zone.
func zoneOfItsOwn(cluster string) []namespace.SupervisorTopologyInfo {
	return []namespace.SupervisorTopologyInfo{{Zone: cluster, Clusters: []string{cluster}}}
}

func switchSupervisor(p *platform, r *http.Request) (any, *refusal) {
	cluster := r.PathValue("cluster")
	switch r.URL.Query().Get("action") {
	case "enable":
		spec, info, refused := strictBody[namespace.EnableClusterSpec](r)
		if refused != nil {
			return nil, refused
		}
		if spec.SizeHint == nil || spec.ServiceCidr == nil || spec.NetworkProvider == nil || spec.MasterManagementNetwork == nil {
			return nil, &refusal{"invalid_argument", "A required field is missing."}
		}
		if network := section(info, "ncp_cluster_network_spec"); network != nil {
			network["default_ingress_tls_certificate"] = ""
			info["ncp_cluster_network_info"] = network
		}
		delete(info, "ncp_cluster_network_spec")
		_, refused = p.enable(&supervisor{name: cluster, topology: zoneOfItsOwn(cluster), info: info})
		return nil, refused
	case "disable":
		if _, s := p.supervisorOn(cluster); s != nil {
			s.progress = begin("REMOVING")
		}
		return nil, nil
	}
	return nil, &refusal{"not_found", "There is no such operation."}
}

func updateSupervisor(p *platform, r *http.Request) (any, *refusal) {
	_, s := p.supervisorOn(r.PathValue("cluster"))
	spec, sent, refused := strictBody[namespace.EnableClusterSpec](r)
	switch {
	case s == nil:
		return nil, noSupervisor
	case refused != nil:
		return nil, refused
	case spec.ServiceCidr != nil || spec.MasterManagementNetwork != nil || spec.NcpClusterNetworkSpec != nil:
		return nil, &refusal{"invalid_argument", "The lab changes no network of a Supervisor."}
	}
	maps.Copy(s.info, sent)
	s.progress = begin("CONFIGURING")
	return nil, nil
}

func (p *platform) enableV2(name string, control namespace.ControlPlane, workloads namespace.Workloads, topology []namespace.SupervisorTopologyInfo) (any, *refusal) {
	backing, network, edge := control.Network.Backing, workloads.Network, workloads.Edge
	provider := ""
	if edge.Provider != nil {
		provider = *edge.Provider
	}
	// An alternative is present exactly when the field beside it names it.
	agreements := []bool{
		backing.Backing != "", network.NetworkType != "",
		(backing.Backing == "NETWORK") == (backing.Network != nil),
		(backing.Backing == "NETWORK_SEGMENT") == (backing.NetworkSegment != nil),
		(network.NetworkType == "VSPHERE") == (network.VSphere != nil),
		(network.NetworkType == "NSXT") == (network.NSX != nil),
		(network.NetworkType == "NSX_VPC") == (network.NSXVPC != nil),
		(provider == "HAPROXY") == (edge.HAProxy != nil),
		(provider == "NSX") == (edge.NSX != nil),
		(provider == "NSX_ADVANCED") == (edge.NSXAdvanced != nil),
		(provider == "VSPHERE_FOUNDATION") == (edge.Foundation != nil),
	}
	if name == "" || len(topology) == 0 || slices.Contains(agreements, false) {
		return nil, &refusal{"invalid_argument", "A field is missing, or does not fit the chosen alternative."}
	}
	// Its clusters report the required fields, with made-up values, and the settings that both APIs have.
	// That they do is general knowledge, unchecked.
	info := document{
		"size_hint": "SMALL", "network_provider": "VSPHERE_NETWORK", "master_storage_policy": "default",
		"service_cidr":              namespace.Cidr{Address: "10.96.0.0", Prefix: 23},
		"master_management_network": document{"network": "dvportgroup-12", "mode": "DHCP"},
		"load_balancers":            noItems,
		"workload_networks": document{"supervisor_primary_workload_network": document{
			"network": "primary", "network_provider": "VSPHERE_NETWORK",
			"vsphere_network": document{"portgroup": "dvportgroup-12", "address_ranges": noItems, "gateway": "", "subnet_mask": ""},
		}},
	}
	main, worker := valueOf(control.Network.Services), valueOf(network.Services)
	storage := valueOf(workloads.Storage)
	info["size_hint"] = cmp.Or(valueOf(control.Size), "SMALL")
	info["master_storage_policy"] = cmp.Or(valueOf(control.StoragePolicy), "default")
	info["master_DNS"], info["master_DNS_search_domains"] = valueOf(main.DNS).Servers, valueOf(main.DNS).SearchDomains
	info["worker_DNS"] = valueOf(worker.DNS).Servers
	info["master_NTP_servers"], info["workload_ntp_servers"] = valueOf(main.NTP).Servers, valueOf(worker.NTP).Servers
	info["ephemeral_storage_policy"] = storage.EphemeralStoragePolicy
	if storage.ImageStoragePolicy != nil {
		info["image_storage"] = document{"storage_policy": storage.ImageStoragePolicy}
	}
	info["default_kubernetes_service_content_library"] = valueOf(workloads.Images).KubernetesContentLibrary
	return p.enable(&supervisor{name: name, topology: topology, info: info})
}

func enableOnCluster(p *platform, r *http.Request) (any, *refusal) {
	spec, _, refused := strictBody[namespace.EnableOnComputeClusterSpec](r)
	if r.URL.Query().Get("action") != "enable_on_compute_cluster" {
		refused = &refusal{"not_found", "There is no such operation."}
	}
	if refused != nil {
		return nil, refused
	}
	return p.enableV2(spec.Name, spec.ControlPlane, spec.Workloads, zoneOfItsOwn(r.PathValue("cluster")))
}

// enableOnZones asks the simulator, which keeps the zones, before it takes the lock.
func enableOnZones(l *lab, w http.ResponseWriter, r *http.Request) {
	spec, _, refused := strictBody[namespace.EnableOnZonesSpec](r)
	if r.URL.Query().Get("action") != "enable_on_zones" {
		refused = &refusal{"not_found", "There is no such operation."}
	}
	var topology []namespace.SupervisorTopologyInfo
	for _, zone := range spec.Zones {
		question, reply := r.Clone(r.Context()), httptest.NewRecorder()
		question.Method, question.URL.Path = http.MethodGet, "/api/vcenter/consumption-domains/zones/cluster/"+zone+"/associations"
		l.serveStock(reply, question)
		placement := namespace.SupervisorTopologyInfo{Zone: zone}
		if json.Unmarshal(reply.Body.Bytes(), &placement.Clusters) != nil || len(placement.Clusters) == 0 {
			refused = &refusal{"not_found", "The zone " + zone + " does not exist or has no cluster."}
		}
		topology = append(topology, placement)
	}
	l.servePlatform(w, r, func(p *platform, _ *http.Request) (any, *refusal) {
		if refused != nil {
			return nil, refused
		}
		return p.enableV2(spec.Name, spec.ControlPlane, spec.Workloads, topology)
	})
}
