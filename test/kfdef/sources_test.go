package kfdef

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/internal/kfdef/tree/treetest"
	"github.com/mlplane/mlplane/pkg/apis/condition"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/test/harness"
)

func (f *fixture) expectConditions(available, degraded bool) {
	f.t.Helper()
	if conditions := f.kfdef.Status.Conditions; condition.IsTrue(conditions, "Available") != available || condition.IsTrue(conditions, "Degraded") != degraded {
		f.t.Errorf("Available should be %t, and Degraded %t:\n%s", available, degraded, f.text(conditions))
	}
}

func TestASourceThatIsDownIsReportedAndRetried(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.respond(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	f.create(f.Access)
	f.await("Available", "FetchFailed", "503 Service Unavailable")
	f.expectConditions(false, true)
	// The source now serves a repo with one ConfigMap, demo.
	f.publish(base(demo))
	f.awaitReady()
	f.expectConditions(true, false)
}

func TestDownloadErrorsDescribeTheResponse(t *testing.T) {
	t.Parallel()
	f, archive := newFixture(t, nil), base(demo).Archive("o-r-abc/")
	f.kfdef.Spec.Repos[0].URI = f.source.URL + "/tarball/main"
	f.respond(http.NotFound)
	f.create(f.Access)
	f.await("Ready", "FetchFailed", "404 Not Found", "text/plain")

	f.respond(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>Sign in</html>") })
	f.requestRefetch()
	f.await("Ready", "FetchFailed", "200 OK", "text/html", "not a tar")

	f.respond(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive[:len(archive)-10]) })
	f.requestRefetch()
	f.await("Ready", "FetchFailed", "unexpected EOF")
	// status.reposCache lists the revision (commit or digest) in use for each repo.
	if len(f.kfdef.Status.ReposCache) > 0 {
		t.Errorf("a partial download is in use: %v", f.kfdef.Status.ReposCache)
	}

	f.respond(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/tarball/main" {
			http.Redirect(w, r, "/codeload", http.StatusFound)
			return
		}
		_, _ = w.Write(archive)
	})
	f.requestRefetch()
	f.awaitReady()
}

func TestARepoMayHaveAnyNameAndUnusedOnesAreNotFetched(t *testing.T) {
	t.Parallel()
	f := newFixture(t, base(demo))
	f.kfdef.Spec.Repos = []kfdefv1.Repo{{Name: "mine", URI: f.source.URL + "/r.tar.gz"}, {Name: "unused", URI: f.source.URL + "/unused.tar.gz"}}
	harness.Contains(t, f.Client.Create(f.ctx, f.kfdef).Error(), "spec.applications[0].kustomizeConfig.repoRef.name")
	f.kfdef.Spec.Applications[0].KustomizeConfig.RepoRef.Name = "mine"
	f.create(f.Access)
	f.awaitReady()
	if cache := f.kfdef.Status.ReposCache; f.requests.Load() != 1 || len(cache) != 1 || cache[0].Name != "mine" || !strings.HasPrefix(cache[0].Revision, "sha256:") {
		t.Errorf("%d requests for %+v", f.requests.Load(), cache)
	}
}

func certificateOf(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

func TestAPrivateCAWorksAndCredentialsStayHidden(t *testing.T) {
	t.Parallel()
	f := newFixture(t, base(demo))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "s3cret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		f.ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	f.kfdef.Spec.Repos[0].URI = strings.Replace(server.URL, "://", "://u:s3cret@", 1) + "/r.tar.gz"
	f.create(f.Access)
	f.await("Ready", "FetchFailed", "unknown authority", "ca.crt")
	f.expectNoLeak("s3cret")

	harness.Check(t, f.Client.Create(f.ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: "ca"},
		Data:       map[string][]byte{"ca.crt": certificateOf(server)},
	}))
	f.edit(func(k *kfdefv1.KfDef) { k.Spec.Repos[0].SecretRef = &kfdefv1.SecretReference{Name: "ca"} })
	f.awaitReady()
	f.expectNoLeak("s3cret")
}

func TestADisallowedSourceWarnsOnCreateAndStallsTheKfDef(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	dir := t.TempDir()
	base(demo).Write(t, dir)
	f.kfdef.APIVersion, f.kfdef.Kind, f.kfdef.Spec.Repos[0].URI = kfdefv1.SchemeGroupVersion.String(), "KfDef", dir
	harness.Contains(t, f.Kubectl(t, f.text(f.kfdef), "apply", "-f", "-"), "created", "Warning: spec.repos[0].uri", "--source-allow")
	f.await("Stalled", "SourceNotAllowed", dir, "--source-allow")
}

func TestARevisionChangesOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	f := installed(t, base(demo))
	f.publish(base(configMap("demo", "a: two")))
	f.patch(demo, `{"data":{"a":"drifted"}}`)
	f.awaitText(demo, "a: one")

	f.edit(func(k *kfdefv1.KfDef) { k.Spec.Interval = &metav1.Duration{Duration: time.Second} })
	f.awaitText(demo, "a: two")
	f.publish(base(configMap("demo", "a: three")))
	f.awaitText(demo, "a: three")
	asked := f.requests.Load()
	f.until(func(*kfdefv1.KfDef) bool { return f.requests.Load() > asked })
	if f.downloads.Load() != 3 {
		t.Errorf("three revisions took %d downloads", f.downloads.Load())
	}

	f.respond(http.NotFound)
	f.await("Ready", "FetchFailed", "the last revision stays in use")
	f.patch(demo, `{"data":{"a":"drifted"}}`)
	f.awaitText(demo, "a: three")
	f.uninstall()
}

func TestGitSourcesAndRemoteBases(t *testing.T) {
	t.Parallel()
	f, git := newFixture(t, nil), treetest.NewGit(t)
	git.Commit(t, repo{"lib/kustomization.yaml": "resources: [cm.yaml]", "lib/cm.yaml": configMap("from-git", "")})
	git.Run(t, "tag", "v1")
	commit := git.Commit(t, repo{
		"lib/cm.yaml":                   configMap("too-new", ""),
		"deploy/app/kustomization.yaml": "resources: ['" + f.source.URL + "/o/r.git//lib?ref=v1', '" + f.source.URL + "/cm.yaml?token=t0ken']",
	})
	backend := git.Handler(t)
	f.respond(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/cm.yaml" {
			_, _ = io.WriteString(w, demo)
			return
		}
		backend.ServeHTTP(w, r)
	})
	f.kfdef.Spec.Repos[0].URI = "git::" + f.source.URL + "/o/r.git//deploy?ref=main"
	f.create(f.Access)
	f.awaitReady()
	f.expect(true, demo, configMap("from-git", ""))
	harness.Contains(t, f.text(f.kfdef.Status.ReposCache), "revision: "+commit, "r.git?ref=v1", "cm.yaml?token=***")
	f.expectNoLeak("t0ken")

	git.Commit(t, repo{"deploy/app/kustomization.yaml": "resources: ['file://" + git.Dir + "//lib']"})
	f.requestRefetch()
	f.await("Ready", "FetchFailed", "the remote base", `the scheme "file" is not supported`)
}

var colored = repo{
	"app/base/kustomization.yaml": "{configMapGenerator: [{name: demo, envs: [params.env]}], generatorOptions: {disableNameSuffixHash: true}}",
	"app/base/params.env":         "color=red\nshade=\nhue=\n",
	"app/kustomization.yaml":      "resources: [base]",
}

func TestAParameterTakesEffectOrIsReported(t *testing.T) {
	t.Parallel()
	f := installed(t, colored)
	set := func(name, value string) {
		f.edit(func(k *kfdefv1.KfDef) {
			config := k.Spec.Applications[0].KustomizeConfig
			config.Parameters = append(config.Parameters, kfdefv1.Parameter{Name: name, Value: value})
		})
		f.awaitReady()
	}
	for _, color := range []string{"blue", "green"} {
		set("color", color)
		harness.Contains(t, f.text(f.live(demo)), "color: "+color)
	}
	set("colour", "x")
	harness.Contains(t, f.kfdef.Status.Applications[0].Warnings[0], `"colour" has no effect`)
	f.edit(func(k *kfdefv1.KfDef) {
		// Stack mode builds each kustomization as written, so parameters do not change its params.env.
		k.Spec.RenderMode = kfdefv1.RenderModeStack
	})
	f.awaitReady()
	harness.Contains(t, f.kfdef.Status.Applications[0].Warnings[0], `"color" has no effect`, "render mode is Stack")
	harness.Contains(t, f.text(f.live(demo)), "color: red")
}

func TestSecretsFeedParametersAndStayHidden(t *testing.T) {
	t.Parallel()
	f := newFixture(t, colored)
	f.add(`{apiVersion: v1, kind: Secret, metadata: {name: mine}, stringData: {key: "from secret!\n"}}`)
	f.kfdef.Spec.Secrets = []kfdefv1.Secret{
		{Name: "a", SecretSource: &kfdefv1.SecretSource{EnvSource: &kfdefv1.EnvSource{Name: "UNLISTED"}}},
		{Name: "b", SecretSource: &kfdefv1.SecretSource{SecretKeyRef: &kfdefv1.SecretKeyReference{Name: "mine", Key: "key"}}},
		{Name: "c", SecretSource: &kfdefv1.SecretSource{LiteralSource: &kfdefv1.LiteralSource{Value: "literal"}}},
	}
	f.kfdef.Spec.Applications[0].KustomizeConfig.Parameters = []kfdefv1.Parameter{
		{Name: "color", ValueFromSecret: "a"}, {Name: "shade", ValueFromSecret: "b"}, {Name: "hue", ValueFromSecret: "c"},
	}
	f.create(f.Access)
	f.await("Ready", "SecretUnavailable", "UNLISTED", "--kfdef-allow-env")
	f.edit(func(k *kfdefv1.KfDef) { k.Spec.Secrets[0].SecretSource.EnvSource.Name = "LISTED" })
	f.awaitReady()
	harness.Contains(t, f.text(f.live(demo)), "color: from-env", "shade: from secret!\n", "hue: literal")

	// The cluster quotes a value that it rejects.
	f.upgrade(colored.With(repo{"app/base/kustomization.yaml": `{configMapGenerator: [{name: demo, envs: [params.env]}], replacements: [
  {source: {kind: ConfigMap, fieldPath: data.shade}, targets: [{select: {kind: ConfigMap}, fieldPaths: [metadata.labels.a], options: {create: true}}]}]}`}))
	f.await("Ready", "Refused", `Invalid value: "***"`)
	f.expectNoLeak("from secret!")
}
