package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
)

// Source for this file: REST reference, ESX Settings Clusters Configuration, its Drafts, and
// Enablement Configuration Transition.

type configurationProfile struct {
	status, current string
	// draft is the document of the open draft or transition, if there is one.
	draft string
}

var noProfileSection = localizable("The document has no profile section.")

func init() {
	const transition, configuration = clusterSettings + "enablement/configuration/transition", clusterSettings + "configuration"
	onSettings("GET "+transition, func(m *lifecycleManager, r *http.Request) (any, *refusal) {
		if !m.of(r).hasImage {
			return document{"status": "SOFTWARE_SPECIFICATION_NOT_SET"}, nil
		}
		switch status := m.of(r).profile.status; status {
		case "":
			return document{"status": "NOT_STARTED", "fast_track": false}, nil
		case "STARTED":
			begun := document{"author": m.user, "start_time": now(), "modified_time": now(), "source": "FILE", "filename": ""}
			return document{"status": status, "state": begun}, nil
		default:
			return document{"status": status}, nil
		}
	})
	onSettings("POST "+transition, advanceTransition)

	onProfile := func(pattern string, f func(*lifecycleManager, *http.Request, *configurationProfile) (any, *refusal)) {
		onSettings(pattern, func(m *lifecycleManager, r *http.Request) (any, *refusal) {
			switch profile := &m.of(r).profile; {
			case profile.status != "ENABLED":
				return nil, &refusal{"not_allowed_in_current_state", "The cluster has no configuration profile."}
			case r.PathValue("draft") != "" && profile.draft == "":
				return nil, &refusal{"not_found", "There is no such draft."}
			default:
				return f(m, r, profile)
			}
		})
	}
	onProfile("GET "+configuration, func(m *lifecycleManager, _ *http.Request, p *configurationProfile) (any, *refusal) {
		// The server lays the document out anew, and adds metadata.
		var parsed document
		_ = json.Unmarshal([]byte(p.current), &parsed)
		parsed["metadata"] = document{"reference_host": document{"build": "24022510"}}
		text, _ := json.MarshalIndent(parsed, "", " ")
		return document{"config": string(text), "host_info": document{}, "metadata": document{"id": "commit-1", "author": m.user, "creation_time": now()}}, nil
	})
	onProfile("GET "+configuration+"/schema", func(*lifecycleManager, *http.Request, *configurationProfile) (any, *refusal) {
		return document{"source": "IMAGE_PROFILE", "schema": `{"type":"object"}`}, nil
	})
	onProfile("GET "+configuration+"/drafts", func(m *lifecycleManager, _ *http.Request, p *configurationProfile) (any, *refusal) {
		return draftList("draft-1", p.draft != "", document{
			"id": "draft-1", "parent_id": "commit-1", "owner": m.user, "state": "VALID", "revision": 1, "creation_time": now(), "modified_time": now(),
		}), nil
	})
	onProfile("POST "+configuration+"/drafts", func(_ *lifecycleManager, r *http.Request, p *configurationProfile) (any, *refusal) {
		if p.draft != "" {
			return nil, &refusal{"already_exists", "The cluster has a draft already."}
		}
		p.draft = cmp.Or(bodyOf[map[string]string](r)["config"], p.current)
		return "draft-1", nil
	})
	onProfile("DELETE "+configuration+"/drafts/{draft}", func(_ *lifecycleManager, _ *http.Request, p *configurationProfile) (any, *refusal) {
		p.draft = ""
		return nil, nil
	})
	onProfile("POST "+configuration+"/drafts/{draft}", func(m *lifecycleManager, r *http.Request, p *configurationProfile) (any, *refusal) {
		switch r.URL.Query().Get("action") {
		case "importFromHost":
			return m.task(r, func() (any, string) { return p.copyHost(bodyOf[map[string]string](r)["host"]) })
		case "precheck":
			return m.task(r, p.check)
		case "apply":
			if !p.isValid() {
				return nil, &refusal{"not_allowed_in_current_state", "The draft is not valid."}
			}
			p.current, p.draft = p.draft, ""
			return document{"commit": "commit-1", "apply_task": m.remediate()}, nil
		}
		return nil, &refusal{"not_found", "There is no such operation."}
	})
}

func (p *configurationProfile) copyHost(host string) (any, string) {
	if host == "" {
		return nil, "No host was named."
	}
	p.draft = fmt.Sprintf(`{"profile":{"esx":{"copied_from":%q}}}`, host)
	return document{"status": "OK", "draft": "draft-1"}, ""
}

func (p *configurationProfile) isValid() bool {
	var parsed document
	return json.Unmarshal([]byte(p.draft), &parsed) == nil && parsed["profile"] != nil
}

// check succeeds as a task whatever it finds.
func (p *configurationProfile) check() (any, string) {
	result := document{
		"status": "OK", "summary": localizable("Checked."), "software_commit": "1", "end_time": now(),
		"remediation_summary": noItems, "remediation_notes": noItems, "host_info": document{}, "host_precheck": document{},
		"successful_hosts": noItems, "failed_hosts": noItems, "skipped_hosts": noItems,
	}
	if !p.isValid() {
		result["status"], result["summary"] = "ERROR", noProfileSection
	}
	return result, ""
}

// validate does too.
func (p *configurationProfile) validate() (any, string) {
	if !p.isValid() {
		return document{"status": "INVALID", "errors": []document{{"path": "/", "messages": []document{noProfileSection}}}}, ""
	}
	return document{"status": "VALID", "compliance": document{
		"cluster_status": "COMPLIANT", "summary": localizable("Checked."), "software_commit": "1", "end_time": now(), "host_info": document{},
		"hosts": document{}, "compliant_hosts": noItems, "non_compliant_hosts": noItems, "failed_hosts": noItems, "skipped_hosts": noItems,
	}}, ""
}

// remediate starts the task that applies a configuration to the hosts. It succeeds whatever its verdict.
func (m *lifecycleManager) remediate() string {
	status := document{"status": cmp.Or(m.verdict, "OK"), "start_time": now(), "end_time": now(), "notifications": document{}}
	return m.record(document{
		"status": status, "commit": "commit-1", "software_commit": "1", "host_info": document{}, "host_status": document{},
		"successful_hosts": noItems, "failed_hosts": noItems, "skipped_hosts": noItems,
	}, "")
}

func advanceTransition(m *lifecycleManager, r *http.Request) (any, *refusal) {
	p, action := &m.of(r).profile, r.URL.Query().Get("action")
	if !m.of(r).hasImage || p.status == "ENABLED" || p.status == "" && action != "checkEligibility" {
		return nil, &refusal{"not_allowed_in_current_state", "The transition cannot do that now."}
	}
	switch action {
	case "checkEligibility":
		p.status = "STARTED"
		return m.task(r, func() (any, string) { return document{"status": "ELIGIBLE"}, "" })
	case "importFromHost":
		return m.task(r, func() (any, string) { return p.copyHost(bodyOf[string](r)) })
	case "importFromFile":
		p.draft = bodyOf[map[string]string](r)["config"]
		return document{"status": "OK", "draft": "draft-1"}, nil
	case "validateConfig":
		return m.task(r, p.validate)
	case "precheck":
		return m.task(r, p.check)
	case "cancel":
		*p = configurationProfile{}
		return nil, nil
	case "enable":
		return m.task(r, func() (any, string) {
			if !p.isValid() {
				return nil, "The configuration is not valid."
			}
			*p = configurationProfile{status: "ENABLED", current: p.draft}
			return document{"status": "SUCCESS_APPLY_INITIATED", "apply_task_ID": m.remediate()}, ""
		})
	}
	return nil, &refusal{"not_found", "There is no such operation."}
}
