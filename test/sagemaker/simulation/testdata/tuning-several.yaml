apiVersion: sagemaker.aws.amazon.com/v1
kind: HyperparameterTuningJob
metadata: {name: several}
spec:
  region: us-west-2
  hyperParameterTuningJobName: several
  tags: [{key: team, value: search}]
  autotune: {mode: Enabled}
  warmStartConfig:
    warmStartType: TransferLearning
    parentHyperParameterTuningJobs: [{hyperParameterTuningJobName: parent}]
  hyperParameterTuningJobConfig:
    strategy: Random
    randomSeed: 0
    trainingJobEarlyStoppingType: "Off"
    resourceLimits: {maxNumberOfTrainingJobs: 2, maxParallelTrainingJobs: 2}
    tuningJobCompletionCriteria:
      bestObjectiveNotImproving: {maxNumberOfTrainingJobsNotImproving: 3}
      convergenceDetected: {completeOnConvergence: Enabled}
  trainingJobDefinitions:
  - definitionName: packaged
    tuningObjective: {type: Maximize, metricName: accuracy}
    hyperParameterRanges:
      autoParameters: [{name: depth, valueHint: "4"}]
    staticHyperParameters: [{name: empty, value: ""}]
    roleArn: arn:aws:iam::123456789012:role/training
    algorithmSpecification: {algorithmName: forest, trainingInputMode: Pipe}
    enableNetworkIsolation: false
    enableInterContainerTrafficEncryption: true
    vpcConfig: {securityGroupIds: [sg-1], subnets: [subnet-1]}
    inputDataConfig:
    - channelName: labels
      compressionType: Gzip
      recordWrapperType: RecordIO
      inputMode: Pipe
      shuffleConfig: {seed: 9007199254740993}
      dataSource:
        s3DataSource: {s3DataType: AugmentedManifestFile, s3Uri: "s3://bucket/manifest", s3DataDistributionType: ShardedByS3Key, attributeNames: [source, label]}
    - channelName: images
      dataSource:
        fileSystemDataSource: {fileSystemId: fs-01234567, fileSystemType: EFS, fileSystemAccessMode: ro, directoryPath: /images}
    outputDataConfig: {s3OutputPath: "s3://bucket/models", kmsKeyId: alias/models}
    checkpointConfig: {s3Uri: "s3://bucket/checkpoints", localPath: /checkpoints}
    resourceConfig: {instanceType: ml.m5.large, instanceCount: 2, volumeSizeInGB: 5, volumeKmsKeyId: alias/volumes}
    stoppingCondition: {}
  - definitionName: own
    tuningObjective: {type: Maximize, metricName: accuracy}
    hyperParameterRanges:
      continuousParameterRanges: [{name: momentum, minValue: "0.10", maxValue: "0.99", scalingType: ReverseLogarithmic}]
    environment: [{name: MODE, value: fast}]
    roleArn: arn:aws:iam::123456789012:role/training
    algorithmSpecification: {trainingImage: "own:1", trainingInputMode: File}
    outputDataConfig: {s3OutputPath: "s3://bucket/models"}
    hyperParameterTuningResourceConfig:
      allocationStrategy: Prioritized
      volumeKmsKeyId: alias/volumes
      instanceConfigs: [{instanceType: ml.c5.xlarge, instanceCount: 1, volumeSizeInGB: 5}]
    stoppingCondition: {maxRuntimeInSeconds: 60}
