# docker compose -f deploy/compose.yaml up --build
name: fityard

x-fityard: &fityard
  build: ..
  restart: unless-stopped
  init: true
  environment:
    FITYARD_REDIS_URL: redis://redis:6379
  volumes:
    - data:/data
  depends_on:
    redis:
      condition: service_healthy

services:
  redis:
    image: redis:8
    command: ["redis-server", "--appendonly", "yes", "--maxmemory-policy", "noeviction"]
    restart: unless-stopped
    volumes:
      - redis:/data
    healthcheck:
      test: ["CMD", "redis-cli", "ping"]
      interval: 2s
      retries: 30

  api:
    <<: *fityard
    command: ["api", "--host", "0.0.0.0"]
    ports:
      - "127.0.0.1:8000:8000"

  worker:
    <<: *fityard
    command: ["worker"]

volumes:
  data:
  redis:
