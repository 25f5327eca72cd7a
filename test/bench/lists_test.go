package bench

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/mlplane/mlplane/test/harness"
)

func (r fixture) compareLists(b *testing.B) {
	backends := r.backends(b, r.cluster.Access, r.cluster.Namespace(b))
	forEach(b, 0, *objects, 4*clients, backends[crd].create)
	forEach(b, 0, *objects, 4*clients, backends[throughHost].create)
	r.waitForIdle(b, time.Second)

	row := table(b, fmt.Sprintf("CPU-ms per list of %d, all processes", *objects), comparisonHeadings)
	for _, list := range []struct {
		name, ours, theirs string
		uncompressed       bool
	}{
		{"JSON", asJSON, asJSON, false},
		{"JSON, uncompressed", asJSON, asJSON, true},
		{"Table", asTable, asTable, false},
		{"Protobuf (the CRD: JSON)", asProtobuf, asJSON, false},
	} {
		var cost costs
		for round := range *rounds {
			for backend, jobs := range rotate(backends, round) {
				jobs.uncompressed = list.uncompressed
				mediaType := []string{crd: list.theirs, throughHost: list.ours, direct: list.ours}[backend]
				cost[backend] += r.cost(b, func() { harness.Check(b, jobs.send(http.MethodGet, "", mediaType, nil)) })
			}
		}
		cost.print(row, list.name, *rounds)
	}
}
