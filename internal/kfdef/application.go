package kfdef

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/mlplane/mlplane/internal/kfdef/allow"
	"github.com/mlplane/mlplane/internal/kfdef/apply"
	"github.com/mlplane/mlplane/internal/kfdef/render"
)

const (
	maxRemotes = 20
	// timeoutBackoff is the delay before a render that timed out is tried again.
	timeoutBackoff = 10 * time.Minute
)

// application holds the inputs and the result of one kustomize build (a render).
type application struct {
	render.Application
	// inputs is a digest of all that the render depends on, except remote bases and files.
	inputs  [sha256.Size]byte
	remotes []render.Remote
	// settings are the spec's settings and the repos' commits or digests. Unlike inputs, they include no secret values.
	settings []any

	objects  []apply.Object
	warnings []string
	failure  *apply.Problem
	// cacheable is set unless the same inputs might give another outcome.
	cacheable bool
	timedOut  time.Time
}

func (a *application) fail(severity apply.Severity, reason string, err error) {
	a.objects, a.failure = nil, &apply.Problem{Application: a.Name, Severity: severity, Reason: reason, Message: err.Error()}
}

// revision identifies the sources and settings of the application. It is stored in the status.
func (a *application) revision() string {
	digest := sha256.New()
	_ = json.NewEncoder(digest).Encode(a.settings) // Plain data cannot fail.
	for _, remote := range a.remotes {
		fmt.Fprintln(digest, a.Remotes[remote.URI].Revision())
	}
	return fmt.Sprintf("%.5x", digest.Sum(nil))
}

func fetchProblem(application string, err error) *apply.Problem {
	if _, changed := errors.AsType[*secretChangedError](err); changed {
		return &apply.Problem{Application: application, Severity: apply.Blocked, Reason: "SecretChanged", Message: err.Error()}
	}
	if _, rejected := errors.AsType[*allow.NotAllowedError](err); rejected {
		return &apply.Problem{Application: application, Severity: apply.Blocked, Reason: "SourceNotAllowed", Message: err.Error()}
	}
	return &apply.Problem{Application: application, Severity: apply.Failing, Reason: "FetchFailed", Message: err.Error()}
}

// prepare gathers what an application's render needs. The receiver collects the render of the whole KfDef.
func (revision *Revision) prepare(ctx context.Context, merged render.Application) *application {
	a := &application{Application: merged, settings: []any{merged, revision.request.Stack}}
	a.Remotes = map[string]render.Source{}
	inputs := []any{revision.request.UID, revision.request.Project, revision.request.Stack}
	if len(a.Dirs) == 0 {
		a.fail(apply.Blocked, "RenderFailed", errors.New("it needs kustomizeConfig.repoRef"))
	}
	for _, dir := range a.Dirs {
		repo, err := revision.sources.repo(ctx, dir.Name)
		if err != nil {
			a.failure = fetchProblem(a.Name, err)
			return a
		}
		revision.request.Repos[dir.Name], inputs = repo, append(inputs, repo)
		a.settings = append(a.settings, repo.Revision(), repo.Subdir)
	}
	var err error
	a.Parameters, err = revision.sources.secrets.resolve(ctx, a.Parameters)
	if _, changed := errors.AsType[*secretChangedError](err); changed {
		a.fail(apply.Blocked, "SecretChanged", err)
	} else if err != nil {
		a.fail(apply.Blocked, "SecretUnavailable", err)
	}
	encoded, _ := json.Marshal(append(inputs, a.Application)) // Plain data cannot fail.
	a.inputs = sha256.Sum256(encoded)
	return a
}

// isCurrent reports whether the cached render, known, can be reused for a.
func (revision *Revision) isCurrent(ctx context.Context, known, a *application) bool {
	if known == nil || !known.cacheable || known.inputs != a.inputs || !known.timedOut.IsZero() && time.Since(known.timedOut) > timeoutBackoff {
		return false
	}
	for _, remote := range known.remotes {
		if now, err := revision.sources.remote(ctx, remote, a.Dirs[0].Name); err != nil || now.Digest != known.Remotes[remote.URI].Digest {
			return false
		}
	}
	return true
}

// renderAll renders in rounds, since a remote base is found only after its parent has been fetched.
func (r *Renderer) renderAll(ctx context.Context, revision *Revision, pending []*application) error {
	for len(pending) > 0 {
		revision.request.Applications = nil
		for _, a := range pending {
			revision.request.Applications = append(revision.request.Applications, a.Application)
		}
		results, err := r.render(ctx, revision.request)
		if err != nil {
			return err
		}
		var again []*application
		for i, a := range pending {
			// Needs lists the remote bases and files that must be fetched before the application can be rendered.
			if len(results[i].Needs) == 0 {
				a.setResult(results[i])
			} else if revision.fetchRemotes(ctx, a, results[i].Needs); a.failure == nil {
				again = append(again, a)
			}
		}
		pending = again
	}
	return ctx.Err()
}

func (revision *Revision) fetchRemotes(ctx context.Context, a *application, needs []render.Remote) {
	if len(a.remotes)+len(needs) > maxRemotes {
		a.fail(apply.Blocked, "RenderFailed", fmt.Errorf("it has more than the limit of %d remote bases and files", maxRemotes))
		a.cacheable = true
		return
	}
	for _, remote := range needs {
		fetched, err := revision.sources.remote(ctx, remote, a.Dirs[0].Name)
		if err != nil {
			a.failure = fetchProblem(a.Name, err)
			return
		}
		a.Remotes[remote.URI], a.remotes = fetched, append(a.remotes, remote)
	}
}

func (a *application) setResult(result render.Result) {
	a.warnings, a.cacheable = result.Warnings, !result.Transient
	if result.TimedOut {
		a.timedOut = time.Now()
	}
	if result.Transient {
		a.fail(apply.Failing, "RenderFailed", errors.New(result.Error))
	} else if result.Error != "" {
		a.fail(apply.Blocked, "RenderFailed", errors.New(result.Error))
	}
	for _, rendered := range result.Objects {
		objects, err := apply.Parse(a.Name, rendered)
		if err != nil {
			a.fail(apply.Blocked, "RenderFailed", err)
			return
		}
		a.objects, a.warnings = append(a.objects, objects...), append(a.warnings, objects[0].Warnings...)
	}
}
