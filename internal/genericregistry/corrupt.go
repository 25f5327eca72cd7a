package genericregistry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/klog/v2"

	"github.com/mlplane/mlplane/pkg/apis/check"
)

// maxStoredDepth is just below the nesting at which clients fail to decode a list. Earlier releases stored deeper objects.
const maxStoredDepth = 9900

var (
	encryptedPrefix = []byte("k8s:enc:")
	kmsPrefix       = []byte("k8s:enc:kms:")
)

// corruptObjects replaces each stored value that cannot be decoded with a placeholder (a stub with a name and no spec),
// so that the kind's other objects can still be listed.
//
// Only the transformer knows a value's key, and only the codec knows whether it decodes. So after the codec's first failure,
// the transformer decodes every value as a test. Until then, values are decoded only once.
type corruptObjects struct {
	runtime.Codec
	value.Transformer
	names          Names
	objectType     reflect.Type
	newPlaceholder func(Placeholder, time.Time) runtime.Object

	// suspected is set by the first failure, and decrypted by the first encrypted value that could be read.
	suspected, decrypted atomic.Bool
	logged               sync.Map
}

// retry repeats an operation that was the first to find a corrupt value.
func (c *corruptObjects) retry(operation func() error) error {
	before := c.suspected.Load()
	err := operation()
	if err != nil && !before && c.suspected.Load() {
		return operation()
	}
	return err
}

func (c *corruptObjects) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	object, kind, err := c.Codec.Decode(data, defaults, into)
	switch {
	case err != nil:
	case reflect.TypeOf(object) != c.objectType || object.(metav1.Object).GetName() == "":
		err = errors.New("it is not a " + c.names.Kind)
	case len(data) > 2*maxStoredDepth && data[0] == '{':
		err = check.JSONLimits{Depth: maxStoredDepth}.Check(data)
	}
	if err != nil {
		c.suspected.Store(true)
		return nil, kind, err
	}
	return object, kind, nil
}

func (c *corruptObjects) TransformFromStorage(ctx context.Context, stored []byte, key value.Context) ([]byte, bool, error) {
	data, stale, err := c.Transformer.TransformFromStorage(ctx, stored, key)
	encrypted := bytes.HasPrefix(stored, encryptedPrefix)
	switch {
	case err == nil && encrypted:
		c.decrypted.Store(true)
	case err != nil && encrypted && (bytes.HasPrefix(stored, kmsPrefix) || !c.decrypted.Load()):
		// The cause is more likely a KMS outage or a wrong configuration than this value.
		return nil, false, err
	}
	if err == nil && c.suspected.Load() {
		_, _, err = c.Decode(data, nil, nil)
	}
	if err == nil {
		return data, stale, nil
	}
	data, err = runtime.Encode(c.Codec, c.placeholder(string(key.AuthenticatedData()), err))
	return data, false, err
}

func (c *corruptObjects) placeholder(key string, cause error) runtime.Object {
	name := types.NamespacedName{Namespace: path.Base(path.Dir(key)), Name: path.Base(key)}
	if _, logged := c.logged.LoadOrStore(key, nil); !logged {
		klog.ErrorS(cause, "Serving a placeholder for a stored object that cannot be decoded", "kind", c.names.Kind, "object", name, "key", key)
	}
	// The cause stays in the log, because it can quote the stored bytes.
	return c.newPlaceholder(Placeholder{
		Name: name, UID: types.UID(uuid.NewSHA1(uuid.NameSpaceURL, []byte(key)).String()), Reason: ReasonUndecodable,
		Message: fmt.Sprintf("the stored %s %s cannot be decoded or decrypted; the server's log has the cause. "+
			"Restore a backup, or delete it with `kubectl -n %s delete %s %s`", c.names.Kind, name, name.Namespace, c.names.Singular(), name.Name),
	}, time.Time{})
}
