package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
)

// Depots and cluster images. Source for this file: REST reference, ESX Settings and CIS Tasks.

type (
	document = map[string]any
	// refusal is a REST error: its kind, like "not_found", and its message.
	refusal struct{ kind, message string }

	clusterImage struct {
		base       string
		components map[string]string
	}
	// desiredState is what Lifecycle Manager keeps of one cluster.
	desiredState struct {
		hasImage   bool
		image      clusterImage
		imageDraft *clusterImage
		profile    configurationProfile
	}
	lifecycleManager struct {
		user   string
		count  int
		tasks  map[string]document
		polled map[string]bool
		// verdict is how remediations end, if not with OK.
		verdict  string
		depots   map[string]string
		clusters map[string]*desiredState
	}
)

const (
	offlineDepots   = "/api/esx/settings/depots/offline"
	clusterSettings = "/api/esx/settings/clusters/{cluster}/"
	// The simulator's one base image. Every depot holds the same component.
	baseImage, depotComponent = "0.0.1", "dummy-component"
)

func init() {
	onStart(func(l *lab) error {
		*state[lifecycleManager](l) = lifecycleManager{user: l.user(), tasks: map[string]document{}, polled: map[string]bool{}, depots: map[string]string{}, clusters: map[string]*desiredState{}}
		return nil
	})
	onSettings("GET /api/cis/tasks/{task}", func(m *lifecycleManager, r *http.Request) (any, *refusal) {
		task, ok := m.tasks[r.PathValue("task")]
		if !ok {
			return nil, &refusal{"not_found", "There is no such task."}
		}
		info := document{
			"service": "com.vmware.esx.settings", "operation": "work", "description": localizable("Work"), "cancelable": false,
			"status": "RUNNING", "start_time": now(), "progress": document{"total": 100, "completed": 0, "message": localizable("")},
		}
		if m.polled[r.PathValue("task")] { // So that clients must wait.
			info["end_time"] = now()
			maps.Copy(info, task)
		}
		m.polled[r.PathValue("task")] = true
		return info, nil
	})
	onControl("POST /remediation", func(l *lab, _ *http.Request, body struct{ Verdict string }) (any, error) {
		state[lifecycleManager](l).verdict = body.Verdict
		return nil, nil
	})
	serveDepots()
	serveImages()
}

// onSettings serves a Lifecycle Manager route under the lock.
func onSettings(pattern string, f func(*lifecycleManager, *http.Request) (any, *refusal)) {
	onREST(pattern, func(l *lab, w http.ResponseWriter, r *http.Request) {
		l.change(func() {
			m, id := state[lifecycleManager](l), r.PathValue("cluster")
			if id != "" && l.get(ref{Type: clusterKind, Value: id}) == nil {
				restError(w, r, http.StatusNotFound, "not_found", "There is no such cluster.")
				return
			}
			if id != "" && m.clusters[id] == nil {
				m.clusters[id] = &desiredState{}
			}
			result, refused := f(m, r)
			answerREST(w, r, result, refused)
		})
	})
}

func answerREST(w http.ResponseWriter, r *http.Request, result any, refused *refusal) {
	switch {
	case refused != nil && refused.kind == "not_found":
		restError(w, r, http.StatusNotFound, refused.kind, refused.message)
	case refused != nil:
		restError(w, r, http.StatusBadRequest, refused.kind, refused.message)
	case result == nil:
		w.WriteHeader(http.StatusNoContent)
	default:
		writeJSON(w, http.StatusOK, result)
	}
}

func bodyOf[T any](r *http.Request) (body T) {
	_ = json.NewDecoder(r.Body).Decode(&body)
	return body
}

func (m *lifecycleManager) of(r *http.Request) *desiredState {
	return m.clusters[r.PathValue("cluster")]
}

// draftList lists a cluster's one draft by its id, if it is open.
func draftList(id string, isOpen bool, summary document) document {
	if !isOpen {
		return document{}
	}
	return document{id: summary}
}

// record keeps the outcome of work as a task, which fails if there is a failure to tell.
func (m *lifecycleManager) record(result any, failure string) string {
	m.count++
	id, task := fmt.Sprintf("%d:com.vmware.esx.settings", m.count), document{"status": "SUCCEEDED", "result": result}
	if failure != "" {
		task = document{"status": "FAILED", "error": document{"error_type": "ERROR", "messages": []document{localizable(failure)}}}
	}
	m.tasks[id] = task
	return id
}

// task does work that exists only as a task.
func (m *lifecycleManager) task(r *http.Request, work func() (result any, failure string)) (any, *refusal) {
	if r.URL.Query().Get("vmw-task") != "true" {
		return nil, &refusal{"not_found", "There is no such operation."}
	}
	return m.record(work()), nil
}

// serveDepots downloads nothing: any location that ends in .zip is a bundle.
func serveDepots() {
	onSettings("GET "+offlineDepots, func(m *lifecycleManager, _ *http.Request) (any, *refusal) {
		list := document{}
		for id, location := range m.depots {
			list[id] = document{"source_type": "PULL", "location": location, "description": ""}
		}
		return list, nil
	})
	onSettings("POST "+offlineDepots, func(m *lifecycleManager, r *http.Request) (any, *refusal) {
		return m.task(r, func() (any, string) {
			spec := bodyOf[map[string]string](r)
			if spec["source_type"] != "PULL" || !strings.HasSuffix(spec["location"], ".zip") {
				return nil, "The file is not an offline depot."
			}
			id := fmt.Sprintf("depot-%d", m.count+1)
			m.depots[id] = spec["location"]
			return document{"depot": id}, ""
		})
	})
	onSettings("GET "+offlineDepots+"/{depot}/content", func(m *lifecycleManager, r *http.Request) (any, *refusal) {
		if m.depots[r.PathValue("depot")] == "" {
			return nil, &refusal{"not_found", "There is no such depot."}
		}
		component := document{"display_name": "DummyComponent", "versions": []document{{"version": "1.0.0", "display_version": "1.0"}, {"version": "1.1.0", "display_version": "1.1"}}}
		return document{"metadata_bundles": document{"vendor": []document{{"file_name": "metadata.zip", "independent_components": document{depotComponent: component}}}}}, nil
	})
	onSettings("DELETE "+offlineDepots+"/{depot}", func(m *lifecycleManager, r *http.Request) (any, *refusal) {
		return m.task(r, func() (any, string) {
			delete(m.depots, r.PathValue("depot"))
			return nil, ""
		})
	})
}

func serveImages() {
	const enablement, drafts = clusterSettings + "enablement/software", clusterSettings + "software/drafts"
	onSettings("GET "+enablement, func(m *lifecycleManager, r *http.Request) (any, *refusal) {
		return document{"enabled": m.of(r).hasImage}, nil
	})
	onSettings("PUT "+enablement, func(m *lifecycleManager, r *http.Request) (any, *refusal) {
		return m.task(r, func() (any, string) {
			if m.of(r).hasImage = m.of(r).image.base != ""; !m.of(r).hasImage {
				return nil, "The cluster has no desired software."
			}
			return nil, ""
		})
	})
	onSettings("GET "+clusterSettings+"software", func(m *lifecycleManager, r *http.Request) (any, *refusal) {
		components := document{}
		for key, version := range m.of(r).image.components {
			components[key] = document{"version": version}
		}
		return document{"base_image": document{"version": m.of(r).image.base}, "components": components, "solutions": document{}}, nil
	})
	onSettings("GET "+drafts, func(m *lifecycleManager, r *http.Request) (any, *refusal) {
		return draftList("1", m.of(r).imageDraft != nil, document{"metadata": document{"owner": m.user, "status": "VALID", "creation_time": now()}}), nil
	})
	onSettings("POST "+drafts, func(m *lifecycleManager, r *http.Request) (any, *refusal) {
		desired := m.of(r)
		if desired.imageDraft != nil {
			return nil, &refusal{"already_exists", "The user has a draft of this cluster already."}
		}
		desired.imageDraft = &clusterImage{desired.image.base, map[string]string{}}
		maps.Copy(desired.imageDraft.components, desired.image.components)
		return "1", nil
	})
	onDraft := func(verb, below string, f func(*lifecycleManager, *http.Request, *clusterImage) (any, *refusal)) {
		onSettings(verb+" "+drafts+"/1"+below, func(m *lifecycleManager, r *http.Request) (any, *refusal) {
			if m.of(r).imageDraft == nil {
				return nil, &refusal{"not_found", "There is no such draft."}
			}
			return f(m, r, m.of(r).imageDraft)
		})
	}
	onDraft("DELETE", "", func(m *lifecycleManager, r *http.Request, _ *clusterImage) (any, *refusal) {
		m.of(r).imageDraft = nil
		return nil, nil
	})
	onDraft("PUT", "/software/base-image", func(_ *lifecycleManager, r *http.Request, draft *clusterImage) (any, *refusal) {
		draft.base = bodyOf[map[string]string](r)["version"]
		return nil, nil
	})
	onDraft("PATCH", "/software/components", func(_ *lifecycleManager, r *http.Request, draft *clusterImage) (any, *refusal) {
		spec := bodyOf[struct {
			Set    map[string]string `json:"components_to_set"`
			Delete []string          `json:"components_to_delete"`
		}](r)
		maps.Copy(draft.components, spec.Set)
		for _, key := range spec.Delete {
			delete(draft.components, key)
		}
		return nil, nil
	})
	onDraft("POST", "", func(m *lifecycleManager, r *http.Request, draft *clusterImage) (any, *refusal) {
		if r.URL.Query().Get("action") != "commit" {
			return nil, &refusal{"not_found", "There is no such operation."}
		}
		return m.task(r, func() (any, string) {
			if draft.base != baseImage {
				return nil, fmt.Sprintf("The base image %s is not in the depot.", draft.base)
			}
			for key := range draft.components {
				if key != depotComponent || len(m.depots) == 0 {
					return nil, fmt.Sprintf("The component %s is not in the depot.", key)
				}
			}
			m.of(r).image, m.of(r).imageDraft = *draft, nil
			return "commit-1", ""
		})
	})
}
