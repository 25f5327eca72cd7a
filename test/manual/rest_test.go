package manual

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mlplane/mlplane/test/harness"
)

const token = "a-long-random-token"

var standalone = harness.PerPackage(func(t harness.T) *harness.Server {
	return harness.StartServer(t, harness.ServerOptions{Args: []string{"--token-auth-file", harness.Write(t, "tokens.csv", token+",ci,1\n")}})
})

// commandsUnder returns the shell blocks between a heading of docs/rest.md and the next.
func commandsUnder(t *testing.T, heading string) []string {
	_, section, _ := strings.Cut(harness.Read(t, harness.Path("docs", "rest.md")), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n##")
	commands := blocks(section, "sh")
	if len(commands) == 0 {
		t.Fatalf("there are no commands under %q", heading)
	}
	return commands
}

// run runs a program in the checkout, with the given credentials.
func run(t *testing.T, access *harness.Access, program ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program[0], program[1:]...)
	path := []string{filepath.Dir(harness.Tool(t, "curl")), filepath.Dir(harness.Tool(t, "kubectl")), os.Getenv("PATH")}
	command.Dir = harness.Path()
	command.Env = slices.Concat(access.Command(t).Env, []string{"PATH=" + strings.Join(path, ":"), "TMPDIR=" + t.TempDir(), "no_proxy=*"})
	printed, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program[0], err, printed)
	}
	return string(printed)
}

// expectCurlAsDocumented runs the page's requests after the commands that set the credentials.
func expectCurlAsDocumented(t *testing.T, access *harness.Access, credentials string) {
	requests := strings.Join(commandsUnder(t, "curl"), "")
	printed := run(t, access, "bash", "-euo", "pipefail", "-c", credentials+requests)
	codes := func(prefix, text string) string {
		return strings.ReplaceAll(fmt.Sprint(regexp.MustCompile(`(?m)`+prefix+`\d{3}$`).FindAllString(text, -1)), prefix, "")
	}
	if got, want := codes("HTTP ", printed), codes("# ", requests); got != want {
		t.Errorf("the codes are %s, and the page says %s:\n%s", got, want, printed)
	}
	harness.Contains(t, strings.ReplaceAll(printed, `": `, `":`),
		`"kind":"MPIJobList"`, `"kind":"Table"`, `"type":"ADDED"`, `"suspend":true`, `"replicas":4`, `"field":"spec.slotsPerWorker"`)
}

func TestCurlStandalone(t *testing.T) {
	t.Parallel()
	server, commands := standalone(), commandsUnder(t, "Standalone")
	// The harness has done what the first block does, with a port and a directory of its own.
	harness.Contains(t, commands[0], token+",ci,1", "serve --token-auth-file")
	expectCurlAsDocumented(t, server.Access, strings.NewReplacer("https://127.0.0.1:8443", server.URL, "~/.mlplane", server.DataDir).Replace(commands[1]))
}

func TestCurlThroughACluster(t *testing.T) {
	t.Parallel()
	host().Kubectl(t, "", "apply", "--server-side", "-f", harness.Path("artifacts", "deploy", "base", "user-roles.yaml"))
	harness.Eventually(t, func() error {
		return harness.Missing(host().Kubectl(t, "", "get", "clusterrole/edit", "--output=yaml"), "mpijobs/scale", "mpijobs/status")
	})
	expectCurlAsDocumented(t, host().Access, strings.Join(commandsUnder(t, "Through a cluster"), ""))
}

func TestGoClient(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "client")
	run(t, standalone().Access, "go", "build", "-ldflags=-s -w", "-o", program, "./artifacts/examples/client")
	for ready, access := range map[string]*harness.Access{"this server has no cluster": standalone().Access, "0 of 2 workers ready": host().Access} {
		harness.Contains(t, run(t, access, program), "created from-go-", "launch mode SSH", "Ready is False: "+ready)
		if left := access.Kubectl(t, "", "get", "mpijobs", "--output=name"); strings.Contains(left, "from-go-") {
			t.Errorf("the job is left: %s", left)
		}
	}
}
