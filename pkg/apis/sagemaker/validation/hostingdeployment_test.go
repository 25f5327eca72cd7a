package validation_test

import (
	"strings"
	"testing"

	"github.com/mlplane/mlplane/pkg/apis/sagemaker/validation"
)

func TestHostingMistakes(t *testing.T) {
	expectRefusals(t, validation.ValidateHostingDeployment, "hostingdeployment/basic", "spec.", []mistake{
		{"endpointName", "churn.v2", "hyphens", ""},
		{"endpointName", "churn-", "hyphens", ""},
		{"endpointName", strings.Repeat("a", 64), "63", ""},
		{"adoptExisting", "true", "needs the name", "endpointName"},
		{"productionVariants", "[]", "at least 1", ""},
		{"productionVariants[0].modelName", "other", `["churn"]`, ""},
		{"productionVariants[0].variantName", "all_traffic", "hyphens", ""},
		{"productionVariants[1].variantName", "main", "Duplicate", ""},
		{"shadowProductionVariants[0].variantName", "main", "Duplicate", ""},
		{"productionVariants[0].instanceType", "ml.M5.large", "lower case", ""},
		{"productionVariants[0].initialInstanceCount", "null", "Required", ""},
		{"productionVariants[0].initialInstanceCount", "4294967297", "at most", ""},
		{"productionVariants[0].initialVariantWeight", "-1", "at least 0", ""},
		{"productionVariants[0].initialVariantWeight", "0", "above 0", ""},
		{"productionVariants[0].volumeSizeInGB", "513", "at most 512", ""},
		{"productionVariants[0].routingConfig.routingStrategy", "random", `write "RANDOM"`, ""},
		{"excludeRetainedVariantProperties[0].variantPropertyType", "Weight", "DesiredWeight", ""},
		{"models", "[]", "at least 1", ""},
		{"models[1].name", "churn", "Duplicate", ""},
		{"models[0].executionRoleArn", "sagemaker-execution-role", "IAM role", ""},
		{"models[0].primaryContainer", "other", `["xgboost"]`, ""},
		{"models[0].containers", "null", "at least 1", ""},
		{"models[0].containers", many(16, "{image: a}"), "at most 15", ""},
		{"models[0].containers", many(2, "{image: a, mode: MultiModel}"), "at most one", "models[0].containers[1].mode"},
		{"models[0].containers[1].containerHostname", "xgboost", "Duplicate", ""},
		{"models[0].containers[0].image", "null", "modelPackageName", ""},
		{"models[0].containers[0].image", "my image", "white space", ""},
		{"models[0].containers[0].mode", "multimodel", `write "MultiModel"`, ""},
		{"models[0].containers[0].modelDataUrl", "gs://bucket/model", "s3://", ""},
		{"models[0].containers[0].modelDataSource", "{}", "not both", ""},
		{"models[0].containers[0].environment[0].name", "MY-VAR", "underscores", ""},
		{"models[0].containers[0].environment", many(2, "{name: A}"), "Duplicate", "models[0].containers[0].environment[1].name"},
		{"dataCaptureConfig.initialSamplingPercentage", "101", "at most 100", ""},
		{"asyncInferenceConfig.outputConfig.notificationConfig.errorTopic", "errors", "SNS", ""},
	})
	expectRefusals(t, validation.ValidateHostingDeployment, "hostingdeployment/serverless", "spec.productionVariants[0].", []mistake{
		{"instanceType", "ml.m5.large", "serverlessConfig", ""},
		{"serverlessConfig.memorySizeInMB", "1500", "multiple of 1024", ""},
		{"serverlessConfig.provisionedConcurrency", "11", "at most 10", ""},
	})
	expectRefusals(t, validation.ValidateHostingDeployment, "hostingdeployment/canary", "spec.deploymentConfig.", []mistake{
		{"rollingUpdatePolicy", "{}", "not both", ""},
		{"blueGreenUpdatePolicy.trafficRoutingConfiguration.canarySize", "null", "Required", ""},
		{"blueGreenUpdatePolicy.trafficRoutingConfiguration.canarySize.value", "51", "at most 50", ""},
		{"autoRollbackConfiguration.alarms", "[]", "at least 1", ""},
	})
	expectRefusals(t, validation.ValidateHostingDeployment, "hostingdeployment/large-model", "spec.models[0].containers[0].modelDataSource.s3DataSource.", []mistake{
		{"s3Uri", "s3://bucket/weights", "slash", ""},
		{"compressionType", "Gzip", "None", ""},
	})
}
