# Runs a tuning job, and serves its best model from an autoscaled endpoint that has a token from a Secret.
# For a real account, change the role, the bucket and the token.
apiVersion: v1
kind: Secret
metadata:
  name: feature-store
stringData:
  token: example-token
---
apiVersion: sagemaker.aws.amazon.com/v1
kind: HyperparameterTuningJob
metadata:
  name: churn-search
spec:
  region: us-west-2
  hyperParameterTuningJobConfig:
    strategy: Bayesian
    hyperParameterTuningJobObjective:
      type: Maximize
      metricName: validation:auc
    resourceLimits:
      maxNumberOfTrainingJobs: 4
      maxParallelTrainingJobs: 2
    parameterRanges:
      integerParameterRanges:
      - {name: max_depth, minValue: "3", maxValue: "9", scalingType: Linear}
      continuousParameterRanges:
      - {name: eta, minValue: "0.01", maxValue: "0.5", scalingType: Logarithmic}
  trainingJobDefinition:
    roleArn: arn:aws:iam::123456789012:role/sagemaker-execution
    algorithmSpecification:
      trainingImage: 246618743249.dkr.ecr.us-west-2.amazonaws.com/sagemaker-xgboost:1.7-1
      trainingInputMode: File
    staticHyperParameters:
    - {name: objective, value: "binary:logistic"}
    - {name: num_round, value: "100"}
    inputDataConfig:
    - channelName: train
      contentType: text/csv
      dataSource:
        s3DataSource: {s3DataType: S3Prefix, s3Uri: "s3://example-bucket/churn/train/"}
    - channelName: validation
      contentType: text/csv
      dataSource:
        s3DataSource: {s3DataType: S3Prefix, s3Uri: "s3://example-bucket/churn/validation/"}
    outputDataConfig:
      s3OutputPath: s3://example-bucket/churn/models/
    resourceConfig:
      instanceType: ml.m5.large
      instanceCount: 1
      volumeSizeInGB: 10
    stoppingCondition:
      maxRuntimeInSeconds: 1800
---
apiVersion: sagemaker.aws.amazon.com/v1
kind: HostingDeployment
metadata:
  name: churn
spec:
  region: us-west-2
  productionVariants:
  - variantName: main
    modelName: churn
    instanceType: ml.m5.large
    initialInstanceCount: 1
    autoscaling:
      minCapacity: 1
      maxCapacity: 4
      targetTracking: {predefinedMetric: SageMakerVariantInvocationsPerInstance, targetValue: 70}
  models:
  - name: churn
    executionRoleArn: arn:aws:iam::123456789012:role/sagemaker-execution
    containers:
    - image: 246618743249.dkr.ecr.us-west-2.amazonaws.com/sagemaker-xgboost:1.7-1
      modelDataFrom:
        tuningJobRef: {name: churn-search}
      environment:
      - name: FEATURE_STORE_TOKEN
        valueFrom:
          secretKeyRef: {name: feature-store, key: token}
