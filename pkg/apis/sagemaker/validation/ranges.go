package validation

import (
	"fmt"
	"regexp"
	"strconv"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

const maxRanges = 30

var (
	parameterText = upTo(256)
	// Go's parser also takes NaN, Inf and hexadecimal.
	decimalNumber = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
)

func (c *checker) ranges(path *field.Path, ranges *v1.ParameterRanges, spec *v1.HyperparameterTuningJobSpec,
	definitionPath *field.Path, definition *v1.TrainingJobDefinition,
) {
	if !present(c, path, ranges) {
		return
	}
	integers, reals := path.Child("integerParameterRanges"), path.Child("continuousParameterRanges")
	categories, automatic := path.Child("categoricalParameterRanges"), path.Child("autoParameters")
	count := len(ranges.IntegerParameterRanges) + len(ranges.ContinuousParameterRanges) + len(ranges.CategoricalParameterRanges)
	c.items(path, count, 0, maxRanges)
	if count+len(ranges.AutoParameters) == 0 {
		c.Reject(field.Required(path, "give at least one range to tune"))
	}
	c.items(automatic, len(ranges.AutoParameters), 0, 100)
	c.forbidIf(len(ranges.AutoParameters) > 0 && spec.Autotune == nil, automatic, "needs spec.autotune")
	if config := spec.HyperParameterTuningJobConfig; config != nil && config.Strategy == "Grid" {
		const why = "the strategy Grid takes only categoricalParameterRanges"
		c.forbidIf(len(ranges.IntegerParameterRanges) > 0, integers, why)
		c.forbidIf(len(ranges.ContinuousParameterRanges) > 0, reals, why)
	}

	static := map[string]*field.Path{}
	for i, parameter := range definition.StaticHyperParameters {
		static[parameter.Name] = definitionPath.Child("staticHyperParameters").Index(i)
	}
	tuned := sets.New[string]()
	named := func(path *field.Path, name string) {
		path = path.Child("name")
		if c.requiredText(path, name, parameterText) && static[name] != nil {
			c.Reject(field.Invalid(path, name, fmt.Sprintf("cannot be both tuned and static; remove this or %s", static[name].Child("name"))))
		}
		c.Unique(path, name, tuned)
	}
	for i, r := range ranges.IntegerParameterRanges {
		named(integers.Index(i), r.Name)
		c.interval(integers.Index(i), r, c.integer)
		c.forbidIf(r.ScalingType == "ReverseLogarithmic", integers.Index(i).Child("scalingType"), "ReverseLogarithmic is for continuous ranges only")
	}
	for i, r := range ranges.ContinuousParameterRanges {
		named(reals.Index(i), r.Name)
		c.interval(reals.Index(i), r, func(path *field.Path, text string) (float64, bool) { return c.decimal(path, text, 64) })
	}
	for i, r := range ranges.CategoricalParameterRanges {
		named(categories.Index(i), r.Name)
		c.items(categories.Index(i).Child("values"), len(r.Values), 1, 30)
		c.categories(categories.Index(i).Child("values"), r.Values)
	}
	for i, r := range ranges.AutoParameters {
		named(automatic.Index(i), r.Name)
		c.requiredText(automatic.Index(i).Child("valueHint"), r.ValueHint, parameterText)
	}
}

// categories accepts the empty string, which is a valid choice in SageMaker.
func (c *checker) categories(path *field.Path, values []string) {
	seen := sets.New[string]()
	for i, value := range values {
		c.text(path.Index(i), value, parameterText)
		if seen.Has(value) {
			c.Reject(field.Duplicate(path.Index(i), value))
		}
		seen.Insert(value)
	}
}

func (c *checker) interval(path *field.Path, r v1.NumericParameterRange, parse func(*field.Path, string) (float64, bool)) {
	minPath, maxPath, scalingPath := path.Child("minValue"), path.Child("maxValue"), path.Child("scalingType")
	c.enum(scalingPath, r.ScalingType, "Auto", "Linear", "Logarithmic", "ReverseLogarithmic")
	low, hasLow := parse(minPath, r.MinValue)
	high, hasHigh := parse(maxPath, r.MaxValue)
	switch {
	case !hasLow || !hasHigh:
	case low > high:
		c.Reject(field.Invalid(minPath, r.MinValue, fmt.Sprintf("must not exceed maxValue, %q", r.MaxValue)))
	case r.ScalingType == "Logarithmic" && low <= 0:
		c.Reject(field.Invalid(minPath, r.MinValue, "must be above 0 when scalingType is Logarithmic"))
	case r.ScalingType == "ReverseLogarithmic" && low < 0:
		c.Reject(field.Invalid(minPath, r.MinValue, "must be at least 0 when scalingType is ReverseLogarithmic"))
	case r.ScalingType == "ReverseLogarithmic" && high >= 1:
		c.Reject(field.Invalid(maxPath, r.MaxValue, "must be below 1 when scalingType is ReverseLogarithmic"))
	case low == high:
		c.Warn(path, "the range holds one value; make it a static hyperparameter")
	}
}

func (c *checker) integer(path *field.Path, text string) (float64, bool) {
	if !c.requiredText(path, text, parameterText) {
		return 0, false
	}
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		c.Reject(field.Invalid(path, text, `must be a whole number of at most 64 bits, such as "10"`))
	}
	return float64(value), err == nil
}

func (c *checker) decimal(path *field.Path, text string, bits int) (float64, bool) {
	if !c.requiredText(path, text, parameterText) {
		return 0, false
	}
	value, err := strconv.ParseFloat(text, bits)
	if err != nil || !decimalNumber.MatchString(text) {
		c.Reject(field.Invalid(path, text, `must be a finite number, such as "0.1" or "1e-5"`))
		return 0, false
	}
	return value, true
}

func (c *checker) gridSize(config *v1.HyperParameterTuningJobConfig, ranges *v1.ParameterRanges) {
	if config.Strategy != "Grid" || ranges == nil || len(ranges.CategoricalParameterRanges) == 0 ||
		config.ResourceLimits == nil || config.ResourceLimits.MaxNumberOfTrainingJobs == nil {
		return
	}
	combinations := 1.0
	for _, r := range ranges.CategoricalParameterRanges {
		combinations *= float64(len(r.Values))
	}
	if total := *config.ResourceLimits.MaxNumberOfTrainingJobs; float64(total) != combinations {
		c.Reject(field.Invalid(configPath.Child("resourceLimits", "maxNumberOfTrainingJobs"), total,
			fmt.Sprintf("the strategy Grid runs all %.0f combinations; write that number, or leave the field out", combinations)))
	}
}
