package recovery

import (
	"encoding/json"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/klog/v2"
)

const maxReleaseBytes = 3 << 20

// Filter serves Resource, which lists and releases the holds that keep restored objects observe-only. It also responds with 503
// to each request for a Missing object: one that owns pods but is not in the restored store. It must run after authorization.
func (h *Holds) Filter(next http.Handler, codecs runtime.NegotiatedSerializer) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, _ := request.RequestInfoFrom(r.Context())
		err := h.rejectMissing(info)
		switch {
		case err != nil:
		case info.Resource == Resource && info.Namespace == "" && info.Name == "":
			var holds []Hold
			if holds, err = h.serve(r, info); err == nil {
				responsewriters.WriteRawJSON(http.StatusOK, List{Items: append([]Hold{}, holds...)}, w)
			}
		default:
			next.ServeHTTP(w, r)
		}
		if err != nil {
			responsewriters.ErrorNegotiated(err, codecs, schema.GroupVersion{Version: "v1"}, w, r)
		}
	})
}

// rejectMissing also applies if the store has an older object of the same name.
// The garbage collector would see its different UID, and treat the missing object as deleted.
func (h *Holds) rejectMissing(info *request.RequestInfo) error {
	if info.Name == "" || info.Verb == "list" || info.Verb == "watch" {
		return nil
	}
	for _, kind := range h.kinds {
		if names := kind.Describe(); names.Group == info.APIGroup && names.Plural == info.Resource {
			if hold, _ := h.Get(ObjectID(names.Singular(), types.NamespacedName{Namespace: info.Namespace, Name: info.Name})); hold.State == Missing {
				return apierrors.NewServiceUnavailable(missingMessage(names, hold))
			}
		}
	}
	return nil
}

func (h *Holds) serve(r *http.Request, info *request.RequestInfo) ([]Hold, error) {
	if info.Verb != "list" && info.Verb != "create" {
		return nil, apierrors.NewMethodNotSupported(schema.GroupResource{Group: info.APIGroup, Resource: Resource}, info.Verb)
	}
	if err := h.Load(r.Context()); err != nil {
		return nil, apierrors.NewServiceUnavailable(err.Error())
	}
	holds := slices.DeleteFunc(h.All(), func(hold Hold) bool {
		kind := h.kindOf(hold)
		return kind == nil || kind.Describe().Group != info.APIGroup
	})
	if info.Verb == "list" {
		return holds, nil
	}
	if r.URL.Query().Has("dryRun") {
		return nil, apierrors.NewBadRequest("releasing holds does not support dryRun")
	}
	var release Release
	if err := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxReleaseBytes)).Decode(&release); err != nil {
		return nil, apierrors.NewBadRequest("reading the release: " + err.Error())
	}
	wanted := sets.New(release.IDs...)
	holds = slices.DeleteFunc(holds, func(hold Hold) bool { return !wanted.Has(hold.ID) })
	if err := h.release(r.Context(), holds); err != nil {
		return nil, apierrors.NewServiceUnavailable(err.Error())
	}
	caller, _ := request.UserFrom(r.Context())
	for _, hold := range holds {
		klog.InfoS("Released a recovery hold", "hold", hold.ID, "state", hold.State, "user", caller.GetName())
	}
	return holds, nil
}
