package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
)

// Source for this file: REST reference, the update specs of Tag and Category. Only a description that is
// unset stays as it is, but the simulator also ignores an empty one.

// clearedDescriptions is keyed by the path of a tag or category.
type clearedDescriptions map[string]bool

func init() {
	for _, kind := range []string{"tag", "category"} {
		path := "/rest/com/vmware/cis/tagging/" + kind + "/{id}"
		onREST("PATCH "+path, noteDescription)
		onREST("GET "+path, serveDescription)
	}
}

func noteDescription(l *lab, w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var update struct {
		Spec struct{ Description *string } `json:"update_spec"`
	}
	if json.Unmarshal(body, &update) == nil && update.Spec.Description != nil {
		l.read(func() { table[clearedDescriptions](l)[r.URL.Path] = *update.Spec.Description == "" })
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	l.serveStock(w, r)
}

func serveDescription(l *lab, w http.ResponseWriter, r *http.Request) {
	stock := httptest.NewRecorder()
	l.serveStock(stock, r)
	var reply map[string]map[string]any
	if stock.Code != http.StatusOK || json.Unmarshal(stock.Body.Bytes(), &reply) != nil {
		restError(w, r, http.StatusNotFound, "not_found", "The tagging object was not found.")
		return
	}
	l.read(func() {
		if table[clearedDescriptions](l)[r.URL.Path] || reply["value"]["description"] == nil {
			reply["value"]["description"] = ""
		}
	})
	writeJSON(w, http.StatusOK, reply)
}
