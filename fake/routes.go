package fake

import "net/http"

// routes holds a service's documented routes, and the user's in front of them.
type routes struct {
	mounted, documented http.ServeMux
}

// find returns the handler for r, or nil, and its pattern if the user mounted it.
func (rt *routes) find(r *http.Request) (h http.Handler, mountedAt string) {
	if _, pattern := rt.mounted.Handler(r); pattern != "" {
		return &rt.mounted, pattern
	}
	if _, pattern := rt.documented.Handler(r); pattern != "" {
		return &rt.documented, ""
	}
	return nil, ""
}
