package harness

import (
	"fmt"
	"strings"
)

// StartEtcd runs an etcd cluster, and returns its members and their client URLs, separated by commas.
func StartEtcd(t T, size int, args ...string) (members []*Process, servers string) {
	t.Helper()
	var peers, clients []string
	for i := range size {
		peers = append(peers, fmt.Sprintf("m%d=http://127.0.0.1:%d", i, FreePort(t)))
		clients = append(clients, fmt.Sprint("http://127.0.0.1:", FreePort(t)))
	}
	for i, peer := range peers {
		name, url, _ := strings.Cut(peer, "=")
		member := NewProcess(t, Tool(t, "etcd"), append([]string{
			"--name", name, "--data-dir", t.TempDir(), "--log-level", "error",
			"--initial-cluster", strings.Join(peers, ","), "--listen-peer-urls", url, "--initial-advertise-peer-urls", url,
			"--listen-client-urls", clients[i], "--advertise-client-urls", clients[i],
		}, args...)...)
		member.Launch(t)
		members = append(members, member)
	}
	return members, strings.Join(clients, ",")
}
