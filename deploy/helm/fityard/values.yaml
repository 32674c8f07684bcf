# See docs/kubernetes.md. The values that are commented out have no default.

image:
  # repository: registry.example.com/fityard  # required; the Dockerfile's target `cpu`
  # tag: 0.3.0                                # by default the chart's appVersion
  # cudaTag: 0.3.0-cuda                       # the target `cuda`; by default the tag and -cuda
  pullPolicy: IfNotPresent
  pullSecrets: []

# Give `existing`, or else at least `redisUrl` and `token`.
secrets: {}
  # existing: fityard                         # a Secret whose keys are the variables below
  # redisUrl: redis://:PASSWORD@HOST:6379     # FITYARD_REDIS_URL
  # token: ...                                # FITYARD_TOKEN
  # readToken: ...                            # FITYARD_READ_TOKEN, which autoscaling needs
  # notifySecret: whsec_...                   # FITYARD_NOTIFY_SECRET, which signs webhooks
  # awsAccessKeyId: ...                       # AWS_ACCESS_KEY_ID, unless the account has a role
  # awsSecretAccessKey: ...                   # AWS_SECRET_ACCESS_KEY

store:
  # url: s3://bucket/prefix                   # required
  # endpoint: https://s3.example.com          # for a server other than AWS
  region: us-east-1
  cacheGiB: 10                                # of each pod

# How long a stopping worker may take to upload its job's snapshot.
shutdownSeconds: 60

# FITYARD_ settings without that prefix, as in RETENTION_DAYS: 30. Each role has its own too.
settings: {}

# These go to every pod, as for a Redis whose authority is your own.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
podLabels: {}

serviceAccount:
  # existing: fityard
  annotations: {}                             # as in eks.amazonaws.com/role-arn

service:
  type: ClusterIP
  port: 8000
  annotations: {}

ingress:
  enabled: false
  # host: fityard.example.com
  # className: nginx
  # tlsSecret: fityard-tls
  annotations: {}

api:
  replicas: 1
  host: 0.0.0.0                               # "::" where pods have only IPv6
  port: 8000
  scratchGiB: 20                              # for uploads while they are read
  resources:
    requests: { cpu: 500m, memory: 2Gi }
    limits: { cpu: 2, memory: 4Gi }
  settings: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# A worker runs one job at a time, with a thread for each core of its limit.
workers:
  cpu:
    enabled: true
    replicas: 1
    scratchGiB: 10                            # for snapshots and outputs, and beyond the cache
    resources:
      requests: { cpu: 2, memory: 4Gi }
      limits: { cpu: 2, memory: 4Gi }
    autoscaling: { enabled: false, minReplicas: 1, maxReplicas: 10, cooldownSeconds: 600 }
    settings: {}
    nodeSelector: {}
    tolerations: []
    affinity: {}
  cuda:
    enabled: false
    replicas: 1
    # runtimeClassName: nvidia
    scratchGiB: 10
    resources:
      requests: { cpu: 2, memory: 8Gi }
      limits: { cpu: 2, memory: 8Gi, nvidia.com/gpu: 1 }
    autoscaling: { enabled: false, minReplicas: 0, maxReplicas: 2, cooldownSeconds: 600 }
    settings: {}
    nodeSelector: {}
    tolerations:
      - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
    affinity: {}
