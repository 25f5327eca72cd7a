// Package source parses the URIs of KfDef repos, which follow the grammar of go-getter.
package source

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Kind is the protocol by which a source is fetched.
type Kind string

// The kinds of source.
const (
	HTTP  Kind = "http"
	Git   Kind = "git"
	S3    Kind = "s3"
	OCI   Kind = "oci"
	Local Kind = "file"
)

// URI is a parsed repo URI.
type URI struct {
	Kind Kind
	// URL is what to fetch, without the parts below. It may hold credentials.
	URL *url.URL
	// Subdir is the folder that serves as the root, or empty.
	Subdir string
	// Ref is the branch, tag or commit of a git source, or empty for the default branch. For OCI it is the tag or digest.
	Ref string
	// Checksum is "ALGORITHM:HEX" in lower case, or empty.
	Checksum string
}

const (
	maxLength = 4096
	forms     = "write https://HOST/ARCHIVE, git::https://HOST/REPO?ref=REF, oci://HOST/REPOSITORY:TAG, s3::https://HOST/BUCKET/KEY or file:///PATH"
)

var (
	forcedGetter = regexp.MustCompile(`^([A-Za-z0-9]+)::(.*)$`)
	scpLike      = regexp.MustCompile(`^([\w.-]+@[\w.-]+):(.+)$`)
	gitHosting   = regexp.MustCompile(`^((?:github\.com|gitlab\.com|bitbucket\.org)/[^/?]+/[^/?]+?)(?:\.git)?(?:/+([^?]*))?(\?.*)?$`)
	s3Hosting    = regexp.MustCompile(`^([a-z0-9.-]+\.)?s3([.-][a-z0-9.-]+)?\.amazonaws\.com(\.cn)?/`)
	hostName     = regexp.MustCompile(`^[\pL\pN_:]([\pL\pN_.:-]*)$`)

	schemes = map[Kind][]string{HTTP: {"https", "http"}, Git: {"https", "http", "ssh"}, S3: {"https", "http", "s3"}, OCI: {"https", "http", "oci"}, Local: {"file"}}
)

// Parse validates and parses a URI. Its errors say what to write instead, and never quote credentials.
func Parse(text string) (URI, error) {
	if len(text) > maxLength {
		return URI{}, fmt.Errorf("may not be longer than %d bytes", maxLength)
	}
	kind, address, err := expand(text)
	if err != nil {
		return URI{}, err
	}
	location, err := url.Parse(address)
	if err != nil || location.Scheme == "" || location.Opaque != "" {
		return URI{}, errors.New("is not a URL or an absolute path; " + forms)
	}
	if kind == "" {
		kind = map[string]Kind{"http": HTTP, "https": HTTP, "s3": S3, "oci": OCI, "file": Local}[location.Scheme]
	}
	if !slices.Contains(schemes[kind], location.Scheme) {
		return URI{}, fmt.Errorf("the scheme %q is not supported here; %s", location.Scheme, forms)
	}
	uri := URI{Kind: kind, URL: location}
	if root, subdir, found := strings.Cut(location.Path, "//"); found && root != "" {
		location.Path, uri.Subdir = root, strings.Trim(subdir, "/")
		location.RawPath, _, _ = strings.Cut(location.RawPath, "//")
	}
	if err := uri.takeOptions(); err != nil {
		return URI{}, err
	}
	if err := uri.checkLocation(); err != nil {
		return URI{}, err
	}
	if kind == OCI {
		err := uri.takeOCIReference()
		return uri, err
	}
	return uri, uri.checkContent()
}

// expand resolves a go-getter prefix such as git:: and the shorthands. The kind is empty if it follows from the scheme.
func expand(text string) (Kind, string, error) {
	var kind Kind
	if match := forcedGetter.FindStringSubmatch(text); match != nil {
		kind, text = Kind(strings.Replace(match[1], "https", "http", 1)), match[2]
		if schemes[kind] == nil {
			return "", "", fmt.Errorf("%s:: sources are not supported; publish an archive or a git repository, and %s", match[1], forms)
		}
	}
	switch mayBeGit := kind == "" || kind == Git; {
	case strings.HasPrefix(text, "/"):
		return kind, "file://" + strings.ReplaceAll(text, "%", "%25"), nil
	case strings.ContainsFunc(text, unicode.IsSpace):
		return "", "", errors.New("may not contain spaces or line breaks; write a space as %20")
	case mayBeGit && scpLike.MatchString(text):
		// As with scp, a path is below the user's home unless it is absolute.
		return Git, strings.Replace(scpLike.ReplaceAllString(text, "ssh://$1/./$2"), "/.//", "/", 1), nil
	case mayBeGit && gitHosting.MatchString(text):
		if folder := gitHosting.FindStringSubmatch(text)[2]; strings.HasPrefix(folder, "archive/") || strings.HasPrefix(folder, "tarball/") {
			return "", "", errors.New("an archive needs a scheme; put https:// in front")
		}
		return Git, gitHosting.ReplaceAllString(text, "https://$1.git//$2$3"), nil
	case (kind == "" || kind == S3) && s3Hosting.MatchString(text):
		return S3, "https://" + text, nil
	}
	return kind, text, nil
}

func (u *URI) checkLocation() error {
	if slices.Contains(strings.Split(u.URL.Path+"/"+u.Subdir, "/"), "..") {
		return errors.New(`may not contain ".."`)
	}
	if u.Kind == Local {
		if u.URL.Host != "" || u.URL.Path == "" {
			return errors.New("a local path must be absolute; write file:///PATH, with three slashes")
		}
		return nil
	}
	if !hostName.MatchString(u.URL.Hostname()) {
		return errors.New("needs a valid host; " + forms)
	}
	if port := u.URL.Port(); port != "" {
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return errors.New("the port must be between 1 and 65535")
		}
	}
	return nil
}

var (
	unsupportedCompression = regexp.MustCompile(`\.(xz|txz|zst|tzst|7z|rar)$`)
	singleManifest         = regexp.MustCompile(`\.ya?ml$`)
	gitHubPage             = regexp.MustCompile(`^/[^/]+/[^/]+(/?$|/(tree|blob)/)`)
)

// checkContent rejects addresses that cannot point to a source of their kind.
func (u *URI) checkContent() error {
	path := strings.Trim(u.URL.Path, "/")
	switch {
	case u.Kind == Git && path == "":
		return errors.New("names no repository; write git::https://HOST/REPO?ref=REF")
	case u.Kind == Git:
		return nil
	case u.Kind == S3 && (path == "" || strings.HasSuffix(u.URL.Path, "/")):
		return errors.New("an S3 source must be one archive, not a bucket or prefix; write s3::https://HOST/BUCKET/KEY")
	case unsupportedCompression.MatchString(path):
		return errors.New("this compression is not supported; use tar, tar.gz, tar.bz2 or zip")
	case singleManifest.MatchString(path):
		return errors.New("names a single manifest; a repo must be an archive, a git repository or a directory")
	case u.Kind == HTTP && strings.HasSuffix(path, ".git"):
		return errors.New("names a git repository; put git:: in front")
	case u.Kind == HTTP && u.URL.Host == "github.com" && gitHubPage.MatchString(u.URL.Path):
		return errors.New("names a web page; write https://github.com/OWNER/REPO/tarball/REF or git::https://github.com/OWNER/REPO?ref=REF")
	}
	return nil
}

var (
	userInfo   = regexp.MustCompile(`^(://)?[^?]*@`)
	queryValue = regexp.MustCompile(`([?&])([^=&]*)=[^&]*`)
)

// Redact hides the parts of a URI, valid or not, that can hold credentials.
func Redact(text string) string {
	if scheme := strings.Index(text, "://"); scheme >= 0 {
		// The "@" before an OCI digest does not end credentials.
		address, digest := text[scheme:], ""
		if at := ociDigest.FindStringIndex(address); at != nil {
			address, digest = address[:at[0]], address[at[0]:]
		}
		text = text[:scheme] + userInfo.ReplaceAllString(address, "${1}***@") + digest
	} else if !scpLike.MatchString(strings.TrimPrefix(text, "git::")) {
		text = userInfo.ReplaceAllString(text, "***@")
	}
	return queryValue.ReplaceAllStringFunc(text, func(pair string) string {
		key, _, _ := strings.Cut(pair, "=")
		if slices.Contains([]string{"ref", "checksum", "archive", "region", "version"}, key[1:]) {
			return pair
		}
		return key + "=***"
	})
}
