apiVersion: sagemaker.aws.amazon.com/v1
kind: HostingDeployment
metadata: {name: notified}
spec:
  region: us-west-2
  deploymentConfig:
    blueGreenUpdatePolicy:
      maximumExecutionTimeoutInSeconds: 3600
      trafficRoutingConfiguration: {type: LINEAR, waitIntervalInSeconds: 60, linearStepSize: {type: CAPACITY_PERCENT, value: 20}}
  asyncInferenceConfig:
    outputConfig:
      kmsKeyId: alias/answers
      notificationConfig:
        successTopic: arn:aws:sns:us-west-2:123456789012:answers
        errorTopic: arn:aws:sns:us-west-2:123456789012:errors
        includeInferenceResponseIn: [ERROR_NOTIFICATION_TOPIC]
  productionVariants:
  - {variantName: main, modelName: model, instanceType: ml.m5.large, initialInstanceCount: 5}
  models:
  - name: model
    executionRoleArn: arn:aws:iam::123456789012:role/hosting
    containers: [{image: "model:1"}]
