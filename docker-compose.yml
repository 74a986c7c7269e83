# Set KNOCKON_NEO4J_PASSWORD, KNOCKON_BROKER_PASSWORD and KNOCKON_API_TOKEN first: see
# docs/operations.md.
name: knockon

x-environment: &environment
  KNOCKON_NEO4J_URI: bolt://neo4j:7687
  KNOCKON_NEO4J_PASSWORD: ${KNOCKON_NEO4J_PASSWORD:?choose a password of 8 or more characters}
  KNOCKON_BROKER_URL: redis://:${KNOCKON_BROKER_PASSWORD:?choose a password of letters and digits}@redis:6379/0

x-knockon: &knockon
  # Without an `image`, each service gets a name of its own, so builds do not collide.
  build: .
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: *environment
  volumes:
    - models:/models
  depends_on:
    neo4j:
      condition: service_healthy
    redis:
      condition: service_healthy

x-worker: &worker
  <<: *knockon
  command: [worker, --alive-file, /tmp/alive]
  # A worker fits its threads to this, so several on one machine do not fight over its cores.
  cpus: ${KNOCKON_WORKER_CPUS:-2}
  healthcheck:
    test: ["CMD-SHELL", "find /tmp/alive -mmin -1 | grep -q ."]
    interval: 15s
    start_period: 60s

services:
  neo4j:
    image: neo4j:5.26-community
    restart: unless-stopped
    environment:
      NEO4J_AUTH: neo4j/${KNOCKON_NEO4J_PASSWORD:?choose a password of 8 or more characters}
      NEO4J_server_http_enabled: "false"
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_dbms_security_allow__csv__import__from__file__urls: "false"
      NEO4J_internal_dbms_cypher__ip__blocklist: 0.0.0.0/0,::/0
      NEO4J_db_tx__log_preallocate: "false"
      NEO4J_db_tx__log_rotation_retention__policy: keep_none
      NEO4J_db_tx__log_rotation_size: 16m
      NEO4J_db_checkpoint_interval_time: 5s
      NEO4J_internal_dbms_tx__log_fail__on__corrupted__log__files: "false"
      NEO4J_server_memory_heap_max__size: ${KNOCKON_NEO4J_MEMORY:-2g}
      NEO4J_server_memory_pagecache_size: ${KNOCKON_NEO4J_MEMORY:-2g}
    volumes:
      - graph:/data
    healthcheck:
      test: ["CMD", "bash", "-c", "</dev/tcp/127.0.0.1/7687"]
      interval: 5s
      retries: 40

  redis:
    image: redis:7.4-alpine
    restart: unless-stopped
    environment:
      REDISCLI_AUTH: ${KNOCKON_BROKER_PASSWORD:?choose a password of letters and digits}
    command:
      - redis-server
      - --requirepass
      - ${KNOCKON_BROKER_PASSWORD:?choose a password of letters and digits}
      - --save
      - ""
      - --maxmemory-policy
      - noeviction
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep PONG"]
      interval: 5s
      retries: 10

  api:
    <<: *knockon
    command: [serve, --host, 0.0.0.0]
    environment:
      <<: *environment
      KNOCKON_API_TOKEN: ${KNOCKON_API_TOKEN:?choose a token of 16 or more characters}
      KNOCKON_API_READ_TOKEN: ${KNOCKON_API_READ_TOKEN:-}
      KNOCKON_ALLOW_HOSTS: ${KNOCKON_ALLOW_HOSTS:-}
      KNOCKON_OIDC_ISSUER: ${KNOCKON_OIDC_ISSUER:-}
      KNOCKON_OIDC_CLIENT_ID: ${KNOCKON_OIDC_CLIENT_ID:-}
      KNOCKON_OIDC_CLIENT_SECRET: ${KNOCKON_OIDC_CLIENT_SECRET:-}
      KNOCKON_OIDC_CLAIM: ${KNOCKON_OIDC_CLAIM:-}
    ports:
      - 127.0.0.1:8750:8750
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - |
          import os, urllib.request as http
          token = {"Authorization": "Bearer " + os.environ["KNOCKON_API_TOKEN"]}
          http.urlopen(http.Request("http://127.0.0.1:8750/v1/health", headers=token))
      interval: 15s
      start_period: 60s

  worker:
    <<: *worker

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

volumes:
  graph:
  models:
