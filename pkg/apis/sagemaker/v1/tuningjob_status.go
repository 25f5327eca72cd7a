package v1

// MayHaveStarted reports whether SageMaker may have been given the job, and has not refused it.
func (s *HyperparameterTuningJobStatus) MayHaveStarted() bool {
	// A refusal leaves the name without any other record.
	refused := s.AWS != nil && s.AWS.LastCreateTime == nil && s.HyperParameterTuningJobARN == "" && s.CompletionTime == nil
	return s.SageMakerHyperParameterTuningJobName != "" && !refused
}
