# Tunes your own image on spot instances. It ends at a good enough loss, or after six hours.
apiVersion: sagemaker.aws.amazon.com/v1
kind: HyperparameterTuningJob
metadata:
  name: classifier-search
spec:
  region: us-west-2
  hyperParameterTuningJobConfig:
    strategy: Hyperband
    strategyConfig:
      hyperbandStrategyConfig: {minResource: 1, maxResource: 30}
    hyperParameterTuningJobObjective: {type: Minimize, metricName: loss}
    resourceLimits:
      maxNumberOfTrainingJobs: 20
      maxParallelTrainingJobs: 5
      maxRuntimeInSeconds: 21600
    tuningJobCompletionCriteria:
      targetObjectiveMetricValue: "0.05"
    parameterRanges:
      continuousParameterRanges:
      - {name: learning_rate, minValue: "1e-5", maxValue: "1e-2", scalingType: Logarithmic}
      categoricalParameterRanges:
      - {name: batch_size, values: ["32", "64", "128"]}
  trainingJobDefinition:
    roleArn: arn:aws:iam::123456789012:role/sagemaker-execution
    algorithmSpecification:
      trainingImage: 123456789012.dkr.ecr.us-west-2.amazonaws.com/classifier:1.0
      trainingInputMode: FastFile
      metricDefinitions:
      - {name: loss, regex: "validation loss: ([0-9.]+)"}
    environment:
    - {name: LOG_LEVEL, value: info}
    inputDataConfig:
    - channelName: train
      dataSource:
        s3DataSource: {s3DataType: S3Prefix, s3Uri: "s3://example-bucket/images/"}
    outputDataConfig:
      s3OutputPath: s3://example-bucket/classifier/models/
    hyperParameterTuningResourceConfig:
      instanceConfigs:
      - {instanceType: ml.g5.xlarge, instanceCount: 1, volumeSizeInGB: 50}
      - {instanceType: ml.g4dn.xlarge, instanceCount: 1, volumeSizeInGB: 50}
    enableManagedSpotTraining: true
    checkpointConfig:
      s3Uri: s3://example-bucket/classifier/checkpoints/
    stoppingCondition:
      maxRuntimeInSeconds: 3600
      maxWaitTimeInSeconds: 7200
    retryStrategy:
      maximumRetryAttempts: 2
