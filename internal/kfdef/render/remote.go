package render

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/mlplane/mlplane/pkg/apis/kfdef/source"
)

var (
	remoteEntry = regexp.MustCompile(`^(?i:git::|[a-z][a-z0-9+]*://|github\.com/|[\w.-]+@[\w.-]+[:/])\S*$`)
	// gitBase splits an address where kustomize does: at "//", after ".git" or "_git/NAME", or else after OWNER/REPO.
	gitBase = []*regexp.Regexp{
		regexp.MustCompile(`^(.*?[^:/])//(.*)$`),
		regexp.MustCompile(`^(.*?(?:\.git|/_git/[^/]+))(?:/(.*))?$`),
		regexp.MustCompile(`^((?:\w+://)?[^/]+?(?::\d+)?[:/][^/]+/[^/]+)(?:/(.*))?$`),
	}
	manifestFile = regexp.MustCompile(`\.(ya?ml|json)$`)

	errNotFetched = errors.New("a remote base has not been fetched")
)

func isRemote(entry string) bool { return remoteEntry.MatchString(entry) }

// parseGitBase returns the repo URI and the folder that an entry names, unless it is a local path or a file's URL.
func parseGitBase(entry string) (uri, folder string, ok bool) {
	address, query, _ := strings.Cut(strings.TrimPrefix(entry, "git::"), "?")
	if !isRemote(entry) || strings.HasPrefix(entry, "http") && manifestFile.MatchString(address) {
		return "", "", false
	}
	options, _ := url.ParseQuery(query) // Malformed options are ignored.
	ref := cmp.Or(options.Get("ref"), options.Get("version"))
	for i, pattern := range gitBase {
		match := pattern.FindStringSubmatch(address)
		mayBeFile := i == len(gitBase)-1 && ref == "" && strings.HasPrefix(entry, "http") && !strings.Contains(address, "://github.com/")
		if match == nil || mayBeFile {
			continue
		}
		uri = "git::" + match[1]
		if ref != "" {
			uri += "?ref=" + url.PathEscape(ref)
		}
		return uri, match[2], true
	}
	return "", "", false
}

// mountRemoteBases points the entries that name git repositories at fetched copies, since kustomize would run git for them.
func (b *build) mountRemoteBases(dir string, entries []string) (err error) {
	for i, entry := range entries {
		uri, folder, ok := parseGitBase(entry)
		if !ok {
			continue
		}
		fetched, found := b.application.Remotes[uri]
		if !found {
			// needs lists what the parent process must fetch before it renders the application again.
			b.needs, err = appendNew(b.needs, Remote{URI: uri}), errNotFetched
			continue
		}
		files, err := b.trees.open(fetched)
		if err != nil {
			return fmt.Errorf("unpacking %s: %w", source.Redact(uri), err)
		}
		mount := "/remote-" + fetched.Commit
		b.mounts[mount] = files
		entries[i], _ = filepath.Rel(dir, path.Join(mount, folder)) // Both are absolute.
	}
	return err
}

// RoundTrip replaces the network for kustomize, which downloads any file that a field names by its URL.
func (b *build) RoundTrip(request *http.Request) (*http.Response, error) {
	fetched, found := b.application.Remotes[request.URL.String()]
	if !found {
		b.needs = appendNew(b.needs, Remote{URI: request.URL.String(), File: true})
		return nil, errNotFetched
	}
	data, err := os.ReadFile(fetched.Path)
	if err != nil {
		b.readErr = errEvicted
		return nil, b.readErr
	}
	if err := checkAliases(source.Redact(request.URL.String()), data); err != nil {
		b.readErr = err
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(data))}, nil
}
