// Package bench compares mlplane with a baseline, such as the same MPIJob as a CRD, on one control plane and in one run.
package bench

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"testing"
	"text/tabwriter"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

var (
	rounds  = flag.Int("rounds", 6, "how many times each backend is measured")
	objects = flag.Int("objects", 10_000, "how many objects are stored for lists and for the heap")
	crdFile = flag.String("crd", "", "an MPIJob CRD to compare with, in place of the one made from our types")
)

func TestMain(m *testing.M) {
	utilruntime.Must(v2beta1.AddToScheme(harness.Scheme))
	// Our etcd syncs its writes, so the host's must too.
	utilruntime.Must(os.Setenv("CONTROLPLANE_NO_FSYNC", "false"))
	harness.Main(m)
}

// table prints rows in aligned columns when the benchmark ends. The testing package would truncate b.Log.
func table(b *testing.B, title, headings string) (row func(format string, args ...any)) {
	var text bytes.Buffer
	out := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(out, "\n%s\n%s\n", title, headings)
	b.Cleanup(func() {
		harness.Check(b, out.Flush())
		fmt.Print(&text)
	})
	return func(format string, args ...any) { fmt.Fprintf(out, format+"\n", args...) }
}
