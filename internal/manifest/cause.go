package manifest

import (
	"bytes"
	"regexp"
)

// invisibleMistakes look right in an editor, and the parser does not name them.
var invisibleMistakes = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile(`\x00`), "has a zero byte, as UTF-16 has: save the file as UTF-8"},
	{regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`), "is indented with a tab: use spaces"},
	{regexp.MustCompile(`(?m)(^[ -]*|:)\x{a0}`), "has a no-break space, as copied from a web page: use plain spaces"},
}

// LikelyCause looks in text that is not valid YAML for a mistake that is hard to see. The cause completes "line N ".
func LikelyCause(source []byte) (line int, cause string) {
	for _, mistake := range invisibleMistakes {
		if at := mistake.pattern.FindIndex(source); at != nil {
			return bytes.Count(source[:at[0]], newline) + 1, mistake.cause
		}
	}
	return 0, ""
}
