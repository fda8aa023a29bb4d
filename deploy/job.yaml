# One sweep, split over ten pods. Each prints its summary on one line, for "simrun merge".
# Point `image` at your copy of the image that deploy/Dockerfile builds.
apiVersion: batch/v1
kind: Job
metadata:
  name: simrun
spec:
  completionMode: Indexed
  completions: 10
  parallelism: 10
  backoffLimitPerIndex: 2
  podFailurePolicy:
    rules:
      # The first rule that matches decides. A drained or preempted pod exits 3, or 1 with a finding, and must run again.
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
      # A finding, bad flags or an untrusted run would come out the same a second time.
      - action: FailIndex
        onExitCodes:
          operator: In
          values: [1, 2, 3]
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: simrun
          image: simrun
          imagePullPolicy: IfNotPresent
          args: ["-json", "-seeds", "1000000", "-workers", "2", "-shard", "$(SHARD)/10"]
          env:
            - name: SHARD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
          resources:
            requests: {cpu: "2", memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            runAsNonRoot: true
