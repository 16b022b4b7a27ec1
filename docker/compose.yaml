# LAGCAST_API_KEY=... docker compose -f docker/compose.yaml up --build
name: lagcast

x-lagcast: &lagcast
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    redis:
      condition: service_healthy

services:
  api:
    <<: *lagcast
    command: [serve]
    environment:
      LAGCAST_STORE: redis://redis:6379
      LAGCAST_API_KEY: ${LAGCAST_API_KEY:?choose a long random secret}
      LAGCAST_READ_KEY: ${LAGCAST_READ_KEY:-}
    ports: ["127.0.0.1:8000:8000"]
    networks: [default, store]

  worker:
    <<: *lagcast
    command: [worker]
    environment:
      LAGCAST_STORE: redis://redis:6379
    networks: [store]
    healthcheck:
      disable: true # the image's check asks the API, and a worker has no port

  redis:
    image: redis:7.4-alpine
    command: [redis-server, --appendonly, "yes", --appendfsync, always,
              --maxmemory-policy, noeviction, --save, ""]
    restart: unless-stopped
    volumes: [redis:/data]
    networks: [store]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      start_period: 5m # for replaying a long append-only file

networks:
  store:
    internal: true

volumes:
  redis:
