# It reads REDIS_PASSWORD and the FITYARD_ settings from deploy/.env. See docs/deployment.md.
name: fityard

x-settings: &settings
  FITYARD_REDIS_URL: redis://:${REDIS_PASSWORD:?Set it in deploy/.env}@redis:6379

x-container: &container
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 20s # a worker first snapshots its job
  logging:
    driver: local
  healthcheck:
    disable: true # the image's check is for the API; /workers lists the live workers
  volumes:
    - ${DATA_MOUNT:-data:/data} # a mere /data gives each container a volume of its own

x-role: &role
  <<: *container
  build: { context: .., target: cpu }
  env_file: [{ path: .env, required: false }]
  environment: *settings
  depends_on:
    redis:
      condition: service_healthy
    s3:
      condition: service_healthy
      required: false

x-spark: &spark
  <<: *container
  profiles: [spark]
  build: { context: .., target: spark }
  entrypoint: ["spark-class"]
  environment:
    SPARK_DAEMON_JAVA_OPTS: -Dspark.master.rest.enabled=false
    # With a bucket, the executors read it themselves. These are passed on if they are set.
    AWS_ENDPOINT_URL:
    AWS_REGION:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:

services:
  redis:
    image: redis:8
    restart: unless-stopped
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory
      - ${REDIS_MAXMEMORY:-4gb}
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes:
      - redis:/data
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 5m

  s3:
    <<: *container
    profiles: [s3]
    image: chrislusf/seaweedfs:4.18
    entrypoint: ["sh", "-c"]
    # Without keys it would serve anyone. Its other servers ask for none, so they stay on loopback.
    command:
      - >-
        : $${AWS_ACCESS_KEY_ID:?Set it in deploy/.env} $${AWS_SECRET_ACCESS_KEY:?Set it in deploy/.env};
        exec weed server -dir=/store -ip=127.0.0.1 -master.telemetry=false
        -master.volumeSizeLimitMB=1024 -volume.max=0 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment: [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY]
    volumes:
      - s3:/store
    healthcheck:
      # It is healthy once it has the bucket, which the first check makes.
      test:
        - CMD-SHELL
        - >-
          echo s3.bucket.list | weed shell | grep -qw fityard ||
          { echo s3.bucket.create -name fityard | weed shell; exit 1; }
      interval: 10s
      start_period: 5m

  api:
    <<: *role
    command: ["api", "--host", "0.0.0.0"]
    environment:
      <<: *settings
      FITYARD_TOKEN: ${FITYARD_TOKEN:?Set it in deploy/.env}
      FITYARD_READ_TOKEN: ${FITYARD_READ_TOKEN:-}
      FITYARD_NOTIFY_PREFIXES: ${FITYARD_NOTIFY_PREFIXES:-}
      FITYARD_NOTIFY_SECRET: ${FITYARD_NOTIFY_SECRET:-}
      FITYARD_RETENTION_DAYS: ${FITYARD_RETENTION_DAYS:-}
      FITYARD_CORS_ORIGINS: ${FITYARD_CORS_ORIGINS:-}
      # Only this host's proxy reaches the port, so its X-Forwarded-Proto is believed.
      FORWARDED_ALLOW_IPS: "*"
    healthcheck:
      disable: false
    ports:
      - "127.0.0.1:8000:8000"

  worker:
    <<: *role
    command: ["worker", "--backends", "cpu"]

  gpu-worker:
    <<: *role
    profiles: [gpu]
    build: { context: .., target: cuda }
    command: ["worker", "--backends", "cuda"]
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }

  spark-worker:
    <<: *role
    profiles: [spark]
    build: { context: .., target: spark }
    command: ["worker", "--backends", "spark"]
    environment:
      <<: *settings
      FITYARD_SPARK_MASTER: spark://spark-master:7077
      FITYARD_SPARK_CONF: '{"spark.driver.host": "spark-worker", "spark.driver.bindAddress": "0.0.0.0"}'

  spark-master:
    <<: *spark
    command: ["org.apache.spark.deploy.master.Master", "--host", "spark-master"]

  spark-executor:
    <<: *spark
    command: ["org.apache.spark.deploy.worker.Worker", "--work-dir", "/tmp/work", "spark://spark-master:7077"]
    deploy:
      replicas: 2

volumes:
  data:
  redis:
  s3:
