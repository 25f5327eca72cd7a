package apiserver

import (
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/storage/fence"
	"github.com/mlplane/mlplane/internal/storage/recovery"
)

// prepareFences creates a fence for each API group: a switch that makes the group respond with 503 and stops its controllers.
// It runs once the kinds' storage is open.
func (s *server) prepareFences() {
	reason := ""
	if s.host != nil {
		reason = "mlplane is starting, and has not yet checked that its store belongs to this cluster"
	}
	s.fences = fence.NewSet(genericregistry.Groups(genericregistry.NamesOf(s.backend.kinds)), reason)
	// The holds list the objects that the controllers only observe after a restore.
	s.holds = recovery.NewHolds(s.backend.records, s.backend.kinds)
	if s.backend.embedded == nil {
		s.monitor = &fence.Monitor{Store: s.backend.records, StoreID: s.storeID, Kinds: s.backend.kinds}
		for _, kind := range s.backend.kinds {
			kind.VerifyStore = s.monitor.Verify
		}
	}
}

// isFenced reports whether any API group rejects writes. The argument of Reason says whether the request is a read.
func (s *server) isFenced() bool {
	return s.fences.Count(func(f *fence.Fence) bool { return f.Reason(false) != "" }) > 0
}

// withFences responds with 503 to requests for the objects of a fenced API group.
func (s *server) withFences(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(genericregistry.IDHeader, s.storeID)
		info, _ := request.RequestInfoFrom(r.Context())
		var err error
		if group := s.fences[info.APIGroup]; group != nil {
			if reason := group.Reason(r.Method == http.MethodGet); reason != "" {
				err = apierrors.NewServiceUnavailable(reason)
			}
		} else if isProxied(r.Context()) {
			err = discoveryError(s.fences, r.URL.Path)
		}
		if err != nil {
			writeError(w, r, err, s.api.codecs)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// discoveryError fails kube-apiserver's discovery of the disabled API groups (those fenced for a lasting cause), as if the server were down.
//
// kube-apiserver reads /apis for discovery, and /apis/GROUP/VERSION to decide whether to proxy requests at all.
// If every group is disabled, only /apis fails, so that clients still get the reason in the 503 for an object.
// Otherwise /apis is not found, which makes kube-apiserver discover each version through its own path.
func discoveryError(fences fence.Set, path string) error {
	disabled := fences.Count((*fence.Fence).Disabled)
	name, _, _ := strings.Cut(strings.TrimPrefix(path, "/apis/"), "/")
	switch group := fences[name]; {
	case disabled == 0:
	case disabled == len(fences) && path == "/apis":
		return apierrors.NewServiceUnavailable("mlplane is not serving its objects; `mlplane check` says why")
	case disabled < len(fences) && path == "/apis":
		return apierrors.NewGenericServerResponse(http.StatusNotFound, http.MethodGet, schema.GroupResource{}, "", "", 0, false)
	case disabled < len(fences) && group != nil && group.Disabled():
		return apierrors.NewServiceUnavailable(group.Reason(true))
	}
	return nil
}
