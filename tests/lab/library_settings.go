package main

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"strings"
)

// Source for this file: REST reference, content.library.PublishInfo and SubscriptionInfo. The simulator cannot
// change either, and gives their passwords away.

const librariesPath = "/rest/com/vmware/content/library"

// librarySettings holds the publish_info and subscription_info that have been changed, by library id.
type librarySettings map[string]document

func init() {
	onREST("GET "+librariesPath+"/{id}", func(l *lab, w http.ResponseWriter, r *http.Request) {
		library := l.library(r)
		if library == nil {
			l.serveStock(w, r)
			return
		}
		for _, key := range []string{"publish_info", "subscription_info"} {
			delete(section(library, key), "password")
		}
		// The simulator synchronizes only with its own libraries, and the lab fetches no other.
		if library["type"] == "SUBSCRIBED" {
			library["last_sync_time"] = cmp.Or(library["last_sync_time"], library["creation_time"])
		}
		writeJSON(w, http.StatusOK, document{"value": library})
	})
	onREST("PATCH /rest/com/vmware/content/local-library/{id}", patchLibrary("publish_info"))
	onREST("PATCH /rest/com/vmware/content/subscribed-library/{id}", patchLibrary("subscription_info"))
	onControl("GET /library-settings", func(l *lab, _ *http.Request, _ struct{}) (any, error) {
		return table[librarySettings](l), nil
	})
}

func section(parent document, key string) document {
	found, _ := parent[key].(document)
	return found
}

// library describes the one that a request names, passwords included, or gives nil.
func (l *lab) library(r *http.Request) (library document) {
	id, isMember := strings.CutPrefix(r.PathValue("id"), "id:")
	if !isMember || l.stockREST(restSessionID(r), http.MethodGet, librariesPath+"/id:"+id, nil, &library) != nil {
		return nil
	}
	l.read(func() {
		changed := table[librarySettings](l)[id]
		for key := range changed {
			library[key] = maps.Clone(section(changed, key))
		}
	})
	return library
}

func patchLibrary(key string) route {
	return func(l *lab, w http.ResponseWriter, r *http.Request) {
		var request document
		_ = json.Unmarshal(peekBody(r), &request)
		library, edit := l.library(r), section(section(request, "update_spec"), key)
		if library == nil || edit == nil {
			l.serveStock(w, r)
			return
		}
		id, info := library["id"].(string), document{}
		maps.Copy(info, section(library, key))
		if key == "publish_info" && needsCurrentPassword(info, edit) && edit["current_password"] != info["password"] {
			restError(w, r, http.StatusBadRequest, "invalid_argument", "The current password is wrong.")
			return
		}
		maps.Copy(info, edit)
		delete(info, "current_password")
		if info["published"] == true {
			info["publish_url"] = cmp.Or(info["publish_url"], any("https://"+r.Host+"/cls/vcsp/lib/"+id))
		}
		l.read(func() { table[librarySettings](l)[id] = document{key: info} })
		l.serveStock(w, r)
	}
}

func needsCurrentPassword(info, edit document) bool {
	isUnpublishing := info["published"] == true && edit["published"] == false
	return info["authentication_method"] == "BASIC" &&
		(edit["password"] != nil || edit["authentication_method"] == "NONE" || isUnpublishing)
}
