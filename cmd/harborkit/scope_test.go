package main

import (
	"net/http"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/harbortest"
)

// withoutScope makes the rig's key lack every scope until grant is called. A token that was
// used before then goes on lacking them, as we assume of the real service.
func withoutScope(r *rig) (grant func()) {
	granted := false
	lacking := map[string]bool{}
	service := r.handler()
	r.options = []harborkit.Option{harbortest.Connect(r.T, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		token := req.Header.Get("Authorization")
		if token != "" && !granted {
			lacking[token] = true
		}
		if !lacking[token] {
			service.ServeHTTP(w, req)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusForbidden)
		_, _ = w.Write([]byte(`{"error":"insufficient_scope"}`))
	}))}
	return func() { granted = true }
}

func TestTheRunAfterAScopeIsGrantedWorks(t *testing.T) {
	withRig(t, func(r *rig) {
		grant := withoutScope(r)
		r.run(1, "api GET /v1/pages").says("insufficient_scope")
		grant()
		r.run(0, "api GET /v1/pages")
	})
}

func TestAScriptThatLacksAScopeMakesFewExchanges(t *testing.T) {
	withRig(t, func(r *rig) {
		grant := withoutScope(r)
		for range 120 {
			r.run(1, "api GET /v1/pages")
			time.Sleep(500 * time.Millisecond)
		}
		if got := r.harbor.Stats().Exchanges; got > 10 {
			r.Errorf("%d exchanges in a minute, want at most 10", got)
		}
		time.Sleep(10 * time.Second) // Somebody reads the errors, and opens the dashboard.
		grant()
		r.run(0, "api GET /v1/pages")
	})
}
