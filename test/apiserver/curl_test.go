package apiserver_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/mlplane/mlplane/test/harness"
)

// curler returns a function that runs curl with a client's certificates, and returns the body and status code.
func curler(t *testing.T, access *harness.Access) func(method, path, contentType, body string) string {
	credentials := []string{
		"--cacert", harness.Write(t, "ca", string(access.Config.CAData)),
		"--cert", harness.Write(t, "cert", string(access.Config.CertData)),
		"--key", harness.Write(t, "key", string(access.Config.KeyData)),
	}
	return func(method, path, contentType, body string) string {
		t.Helper()
		curl := exec.Command(harness.Tool(t, "curl"), "-sS", "--noproxy", "*", "-w", "\nHTTP %{http_code}", "-X", method, access.Config.Host+path)
		curl.Args = append(curl.Args, credentials...)
		if body != "" {
			curl.Args = append(curl.Args, "-H", "Content-Type: application/"+contentType, "--data-binary", "@-")
			curl.Stdin = strings.NewReader(body)
		}
		printed, err := curl.CombinedOutput()
		if err != nil {
			t.Fatalf("curl: %v\n%s", err, printed)
		}
		return strings.ReplaceAll(string(printed), `": `, `":`)
	}
}

func TestCurlCanUseEveryVerb(t *testing.T) {
	eachKind(t, func(t *testing.T, access *harness.Access, namespace string, kind harness.Kind) {
		curl, object := curler(t, access), kind.Example(t, namespace, "demo")
		all, one := kind.Path(namespace), kind.Path(namespace)+"/demo"
		edited := func(n int64) string { return harness.JSON(t, kind.Edit(t, object, n)) }

		harness.Contains(t, curl("POST", all+"?dryRun=All", "json", edited(1)), "HTTP 201")
		harness.Contains(t, curl("GET", one, "", ""), "HTTP 404")
		harness.Contains(t, curl("POST", all, "yaml", edited(1)), "HTTP 201", `"managedFields"`)
		harness.Contains(t, curl("POST", all, "json", edited(1)), "HTTP 409")
		harness.Contains(t, curl("GET", all, "", ""), "HTTP 200", `"kind":"`+kind.Kind+`List"`, `"kind":"`+kind.Kind+`"`)
		harness.Contains(t, curl("PUT", one, "json", edited(2)), "HTTP 422", "must be specified for an update")
		harness.Contains(t, curl("PUT", one, "json", harness.JSON(t, kind.Edit(t, stored(t, access, object), 2))), `"generation":2`)
		harness.Contains(t, curl("PATCH", one, "merge-patch+json", edited(3)), `"generation":3`)
		harness.Contains(t, curl("PATCH", one, "strategic-merge-patch+json", edited(4)), `"generation":4`)
		harness.Contains(t, curl("PATCH", one, "json-patch+json", `[{"op":"add","path":"/metadata/labels","value":{"a":"b"}}]`), `"generation":4`, `"a":"b"`)
		harness.Contains(t, curl("PATCH", one+"?fieldManager=first&force=true", "apply-patch+yaml", edited(5)), `"generation":5`)
		harness.Contains(t, curl("PATCH", one+"?fieldManager=second", "apply-patch+yaml", edited(6)), "HTTP 409", `conflict with \"first\"`)
		harness.Contains(t, curl("GET", all+"?watch=true&timeoutSeconds=1", "", ""), `"type":"ADDED"`)
		harness.Contains(t, curl("DELETE", one, "", ""), "HTTP 200")
		harness.Contains(t, curl("GET", one, "", ""), "HTTP 404")
	})
}

func TestValuesOfTheWrongTypeAreAllNamed(t *testing.T) {
	const manifest = `
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: demo}
spec:
  slotsPerWorker: "2"
  mpiReplicaSpecs:
    Launcher:
      template: {spec: {containers: [{name: l, image: mpi, args: [-n, 4], resources: {limits: {memory: 4GB}}}]}}
`
	// The routes are through kube-apiserver, and straight to a server without a cluster.
	eachRoute(t, func(t *testing.T, access *harness.Access, namespace string) {
		for _, how := range [][]string{{"create"}, {"apply"}, {"apply", "--server-side"}} {
			printed, _ := access.TryKubectl(t, manifest, append(how, "-n", namespace, "-f", "-")...)
			harness.Contains(t, printed, `MPIJob "demo" is invalid`,
				`spec.slotsPerWorker: Invalid value: "2": must be a whole number, without quotes`,
				`containers[0].args[1]: Invalid value: 4: must be a string: write it in quotes, as "4"`,
				`containers[0].resources.limits[memory]: Invalid value: "4GB": must be a quantity`)
		}
	})
}
