package validation

import (
	"net/url"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/pkg/apis/check"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

const (
	namePattern = `[a-zA-Z0-9](-*[a-zA-Z0-9])*`
	nameAdvice  = "use letters, digits and hyphens, with no hyphen at either end"
	tagPattern  = `[\p{L}\p{Z}\p{N}_.:/=+\-@]*`
	tagAdvice   = "use letters, digits, spaces and _.:/=+-@"
	// AWS allows 50, and the tag mlplane.io/owner is one.
	maxTags = 49
)

var (
	specPath = field.NewPath("spec")

	resourceName = matching(63, namePattern, nameAdvice)
	regionName   = matching(32, `[a-z]{2,4}(-[a-z]+)+-[0-9]{1,2}`, "give an AWS region in lower case, such as us-west-2")
	roleARN      = matching(2048, `arn:aws[a-z\-]*:iam::\d{12}:role/[a-zA-Z_0-9+=,.@\-_/]+`,
		"give the ARN of an IAM role, such as arn:aws:iam::123456789012:role/name")
	s3URI = matching(1024, `(https|s3)://[a-zA-Z0-9][a-zA-Z0-9._:-]*(/.*)?`,
		"give an S3 location, such as s3://bucket/prefix")
	instanceType = matching(64, `ml\.[a-z][a-z0-9-]*\.[a-z0-9-]+`,
		"give a SageMaker instance type in lower case, such as ml.m5.large")
	imageName = matching(255, `[a-zA-Z0-9][\w.-]*(:\d+)?(/[\w.-]+)*(:[\w.-]+)?(@[a-z0-9]+:[0-9a-fA-F]+)?`,
		"give an image as registry/repository:tag, with no scheme and no white space")
	kmsKey       = matching(2048, `[a-zA-Z0-9:/_-]+`, "give the ID, ARN or alias of a KMS key")
	channelName  = matching(64, `[A-Za-z0-9._-]+`, "use letters, digits and ._-")
	tagKey       = matching(128, tagPattern, tagAdvice)
	tagValue     = matching(256, tagPattern, tagAdvice)
	vpcID        = matching(32, `[-0-9a-zA-Z]+`, "give an ID, such as sg-0123456789abcdef0 or subnet-0123456789abcdef0")
	variableName = matching(1024, `[a-zA-Z_][a-zA-Z0-9_]*`, "use letters, digits and underscores, with no digit first")

	knownSize = regexp.MustCompile(`\.(micro|small|medium|large|\d*xlarge)$`)
	// Only buckets from before 2018 can break these rules.
	modernBucket = regexp.MustCompile(`^(https://|s3://(arn:|[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/|$)))`)
)

func (c *checker) common(spec *v1.CommonSpec) {
	c.requiredText(specPath.Child("region"), spec.Region, regionName)
	if spec.SageMakerEndpoint != "" {
		u, err := url.Parse(spec.SageMakerEndpoint)
		if err != nil || (u.Scheme != "https" && u.Scheme != "http") || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
			c.Reject(field.Invalid(specPath.Child("sageMakerEndpoint"), spec.SageMakerEndpoint,
				"give a plain URL, such as https://api.sagemaker.us-west-2.amazonaws.com"))
		}
	}
	check.Enum(&c.Findings, specPath.Child("deletionPolicy"), spec.DeletionPolicy, v1.DeletionPolicyDelete, v1.DeletionPolicyRetain)
	c.tags(specPath.Child("tags"), spec.Tags)
}

func (c *checker) tags(path *field.Path, tags []v1.Tag) {
	c.items(path, len(tags), 0, maxTags)
	if len(tags) == maxTags {
		c.Warn(path, "%d tags leave no room for the tag %s, which finds the resource after the server's etcd data is lost", maxTags, v1.ClusterTag)
	}
	keys := sets.New[string]()
	for i, tag := range tags {
		key, value := path.Index(i).Child("key"), path.Index(i).Child("value")
		c.requiredText(key, tag.Key, tagKey)
		c.Unique(key, tag.Key, keys)
		for _, prefix := range []string{"aws:", "mlplane.io/"} {
			c.forbidIf(strings.HasPrefix(strings.ToLower(tag.Key), prefix), key, "keys that start with "+prefix+" are reserved")
		}
		if present(c, value, tag.Value) {
			c.text(value, *tag.Value, tagValue)
		}
	}
}

// literalPairs checks pairs whose values cannot come from a Secret.
func (c *checker) literalPairs(path *field.Path, pairs []v1.KeyValuePair, most int, name, value format) {
	c.pairs(path, pairs, most, name, value)
	for i, pair := range pairs {
		c.forbidIf(pair.ValueFrom != nil, path.Index(i).Child("valueFrom"), "is allowed only in an environment")
	}
}

func (c *checker) pairs(path *field.Path, pairs []v1.KeyValuePair, most int, name, value format) {
	c.items(path, len(pairs), 0, most)
	names := sets.New[string]()
	for i, pair := range pairs {
		c.requiredText(path.Index(i).Child("name"), pair.Name, name)
		c.Unique(path.Index(i).Child("name"), pair.Name, names)
		c.text(path.Index(i).Child("value"), ptr.Deref(pair.Value, ""), value)
	}
}

func (c *checker) environment(path *field.Path, variables []v1.KeyValuePair, most, maxLength int) {
	name := variableName
	name.maxLength = maxLength
	c.pairs(path, variables, most, name, upTo(maxLength))
	for i, variable := range variables {
		if variable.ValueFrom == nil {
			continue
		}
		path := path.Index(i).Child("valueFrom")
		c.forbidIf(ptr.Deref(variable.Value, "") != "", path, "give this or value, not both")
		if path, ref := path.Child("secretKeyRef"), variable.SecretRef(); present(c, path, ref) {
			c.requiredName(path.Child("name"), ref.Name, utilvalidation.IsDNS1123Subdomain)
			c.requiredName(path.Child("key"), ref.Key, utilvalidation.IsConfigMapKey)
		}
	}
}

// requiredName checks a name with one of the validators of Kubernetes.
func (c *checker) requiredName(path *field.Path, name string, validate func(string) []string) {
	if name == "" {
		c.Reject(field.Required(path, ""))
	} else if problems := validate(name); len(problems) > 0 {
		c.Reject(field.Invalid(path, name, strings.Join(problems, "; ")))
	}
}

func (c *checker) vpc(path *field.Path, vpc *v1.VPCConfig) {
	if vpc == nil {
		return
	}
	c.vpcIDs(path.Child("securityGroupIds"), vpc.SecurityGroupIDs, 5, "sg-")
	c.vpcIDs(path.Child("subnets"), vpc.Subnets, 16, "subnet-")
}

func (c *checker) vpcIDs(path *field.Path, ids []string, most int, prefix string) {
	c.items(path, len(ids), 1, most)
	c.distinctTexts(path, ids, vpcID)
	for i, id := range ids {
		switch kind, _, _ := strings.Cut(id, "-"); {
		case kind+"-" == prefix:
		case kind == "sg" || kind == "subnet" || kind == "vpc":
			c.Reject(field.Invalid(path.Index(i), id, "give an ID that starts with "+prefix))
		default:
			c.Warn(path.Index(i), "these IDs normally start with %s", prefix)
		}
	}
}

func (c *checker) requiredInstanceType(path *field.Path, value string) {
	if c.requiredText(path, value, instanceType) && !knownSize.MatchString(value) {
		c.Warn(path, "%q has no known size; it is passed on as written", value)
	}
}

func (c *checker) requiredS3URI(path *field.Path, value string) {
	if c.requiredText(path, value, s3URI) && !modernBucket.MatchString(value) {
		c.Warn(path, "bucket names are normally 3 to 63 lower-case letters, digits, dots and hyphens")
	}
}

// immutableLocation rejects the edits that would abandon a resource in AWS.
// The name may change until one is recorded in the status, and after that may only be set to the recorded one or removed.
func immutableLocation(spec, old *v1.CommonSpec, namePath *field.Path, name, oldName, recordedName string) field.ErrorList {
	const why = "cannot be changed, since that would abandon the resource in SageMaker; create another object"
	var c checker
	c.forbidIf(spec.Region != old.Region, specPath.Child("region"), why)
	c.forbidIf(spec.SageMakerEndpoint != old.SageMakerEndpoint, specPath.Child("sageMakerEndpoint"), why)
	sameResource := recordedName == "" || name == recordedName || name == ""
	c.forbidIf(name != oldName && !sameResource, namePath, why)
	return c.Errors
}
