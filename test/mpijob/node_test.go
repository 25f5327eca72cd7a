package mpijob

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/test/harness"
)

// poolLabel holds the namespace of the test that a Node belongs to.
const poolLabel = "test.mlplane.io/pool"

// addNode registers a ready Node for this test. It becomes unreachable once stop is called.
func (d demo) addNode(name string, kubeletPort int) (stop func()) {
	d.Helper()
	return harness.AddNode(d, d.client, metav1.ObjectMeta{Name: name, Labels: map[string]string{poolLabel: d.namespace}}, kubeletPort)
}
