package lifecycle

import (
	"slices"
	"strings"

	"github.com/mlplane/mlplane/internal/sagemaker"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

const (
	mask           = "***"
	withheldPrefix = "SageMaker's reason is withheld, because it may quote a Secret: "
)

// Redactor removes the values of Secrets from the failure reason of a job, a trial or an endpoint. It takes them from SageMaker's
// description of the resource, because a Secret may have been changed or deleted since it was sent. The zero value removes nothing.
type Redactor struct {
	values []string
	// unknown says why a value is not known, or is "".
	unknown string
}

// Add adds the values that a live environment has for those of the variables that come from Secrets.
func (r *Redactor) Add(variables []v1.KeyValuePair, live map[string]string) {
	for _, variable := range variables {
		if variable.SecretRef() == nil {
			continue
		}
		if value, found := live[variable.Name]; found {
			r.values = append(r.values, value)
		} else {
			r.Withhold("SageMaker does not show the value of " + variable.Name)
		}
	}
}

// AddAll adds every value of a live environment. It is for one whose references to Secrets are no longer known.
func (r *Redactor) AddAll(live map[string]string) {
	for _, value := range live {
		r.values = append(r.values, value)
	}
}

// Withhold makes Redact return an explanation in place of any text.
func (r *Redactor) Withhold(why string) { r.unknown = why }

// WithholdAfter is Withhold for a failed call. It leaves out the error's message, which is also text from AWS.
func (r *Redactor) WithholdAfter(action string, err error) {
	r.Withhold(action + " failed with " + string(sagemaker.ReasonOf(err)))
}

// Redact returns a failure reason as it may be shown.
func (r *Redactor) Redact(reason string) string {
	if reason != "" && r.unknown != "" {
		return withheldPrefix + r.unknown
	}
	return redact(reason, r.values)
}

// KeepHidden returns the text to show in place of an earlier one. If it hides less than that did, it may be the same reason
// with a value that is no longer known, so it is withheld.
func KeepHidden(earlier, text string) string {
	switch {
	case text == "" || strings.HasPrefix(text, withheldPrefix):
		return text
	case strings.HasPrefix(earlier, withheldPrefix):
		return earlier
	case strings.Count(text, mask) < strings.Count(earlier, mask):
		return withheldPrefix + "the model that had the value may have been deleted"
	}
	return text
}

func redact(message string, values []string) string {
	var trimmed []string
	for _, value := range values {
		// A value from a file often ends in a newline, which a message may not repeat.
		if value = strings.TrimSpace(value); value != "" {
			trimmed = append(trimmed, value)
		}
	}
	// One value may contain another.
	slices.SortFunc(trimmed, func(a, b string) int { return len(b) - len(a) })
	for _, value := range trimmed {
		message = strings.ReplaceAll(message, value, mask)
	}
	return message
}
