package main

import (
	"net/http"
	"strconv"
	"time"
)

type requestEntry struct {
	Seq        int       `json:"seq"`
	Time       time.Time `json:"time"`
	Protocol   string    `json:"protocol"`
	Method     string    `json:"method"`
	Path       string    `json:"path"`
	Target     string    `json:"target"`
	TargetType string    `json:"targetType"`
	TargetName string    `json:"targetName"`
	SOAPAction string    `json:"soapAction"`
	Version    string    `json:"version"`
	Body       string    `json:"body"`
	Status     int       `json:"status"`
	Fault      string    `json:"fault"`
	Injected   string    `json:"injected"`
	Bytes      int       `json:"bytes"`
	Connection int       `json:"connection"`
	// A REST reply as its handler wrote it, before a fault or a property rule had its way.
	Reply       string `json:"reply"`
	ReplyStatus int    `json:"replyStatus"`
}

type requestLog struct {
	entries []*requestEntry
	count   int
}

// add numbers a request and returns the log's copy of it.
func (r *requestLog) add(entry *requestEntry) *requestEntry {
	r.count++
	entry.Seq, entry.Time = r.count, now()
	r.entries = append(r.entries, ptr(*entry))
	return r.entries[len(r.entries)-1]
}

func init() {
	onControl("GET /requests", func(l *lab, r *http.Request, _ struct{}) (any, error) {
		since, _ := strconv.Atoi(r.URL.Query().Get("since"))
		protocol := r.URL.Query().Get("protocol")
		entries := []*requestEntry{}
		for _, entry := range state[requestLog](l).entries {
			if entry.Seq > since && (protocol == "" || protocol == entry.Protocol) {
				entries = append(entries, entry)
			}
		}
		return entries, nil
	})
	onControl("DELETE /requests", func(l *lab, _ *http.Request, _ struct{}) (any, error) {
		state[requestLog](l).entries = nil
		return nil, nil
	})
}
