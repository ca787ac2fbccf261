package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"sync"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
)

type key struct{ id, secret string }

// A secretManager stands for yours. It holds each workspace's present key.
type secretManager struct {
	mu   sync.Mutex
	keys map[string]key
}

func (m *secretManager) get(_ context.Context, workspace string) (id, secret string, err error) {
	k := m.current(workspace)
	return k.id, k.secret, nil
}

func (m *secretManager) current(workspace string) key {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.keys[workspace]
}

func (m *secretManager) replace(workspace string, k key) (old key) {
	m.mu.Lock()
	defer m.mu.Unlock()
	old = m.keys[workspace]
	m.keys[workspace] = k
	return old
}

// A world is the fake's workspaces, and the secret manager that has their keys.
type world struct {
	harbor      *fake.LinkHarbor
	names       []string
	workspaces  map[string]*fake.Workspace
	collections []*fake.Collection
	secrets     secretManager
}

func newWorld(harbor *fake.LinkHarbor, workspaces int) *world {
	w := &world{harbor: harbor, workspaces: map[string]*fake.Workspace{}, secrets: secretManager{keys: map[string]key{}}}
	for i := range workspaces {
		name := fmt.Sprintf("customer-%02d", i+1)
		ws := harbor.AddWorkspace(name)
		w.names = append(w.names, name)
		w.workspaces[name] = ws
		w.collections = append(w.collections, ws.Collection(route))
		w.rotate(name)
	}
	return w
}

// rotate gives a workspace a new key, and then revokes any old one.
func (w *world) rotate(name string) {
	k := key{rand.Text(), rand.Text()}
	w.workspaces[name].AddKey(k.id, k.secret)
	w.harbor.RevokeKey(w.secrets.replace(name, k).id)
}

// rotateInMidRun returns a hook that rotates a workspace's key after its first call.
func (w *world) rotateInMidRun(out io.Writer, name string) func(context.Context, harborkit.Event) {
	var once sync.Once
	return func(_ context.Context, e harborkit.Event) {
		if call, ok := e.(harborkit.CallEvent); ok && call.Workspace == name {
			once.Do(func() {
				w.rotate(name)
				fmt.Fprintln(out, name, "has its key rotated after its first link.")
			})
		}
	}
}

func (w *world) links() (n int) {
	for _, c := range w.collections {
		n += len(c.Records())
	}
	return n
}
