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
    - data:/data

x-role: &role
  <<: *container
  build: { context: .., target: cpu }
  env_file: [{ path: .env, required: false }]
  environment: *settings
  depends_on:
    redis:
      condition: service_healthy

x-spark: &spark
  <<: *container
  profiles: [spark]
  build: { context: .., target: spark }
  entrypoint: ["spark-class"]
  environment:
    SPARK_DAEMON_JAVA_OPTS: -Dspark.master.rest.enabled=false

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

  api:
    <<: *role
    command: ["api", "--host", "0.0.0.0"]
    environment:
      <<: *settings
      FITYARD_TOKEN: ${FITYARD_TOKEN:?Set it in deploy/.env}
      FITYARD_READ_TOKEN: ${FITYARD_READ_TOKEN:-}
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
