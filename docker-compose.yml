# The API, workers, Redis and PostgreSQL. docs/operations.md says how to start it.

x-biasvar: &biasvar
  build: .
  init: true
  environment:
    BIASVAR_DATABASE_URL: postgresql://biasvar:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/biasvar
    BIASVAR_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  migrate:
    <<: *biasvar
    command: [biasvar, migrate]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  api:
    <<: *biasvar
    command: [biasvar, serve, --host, 0.0.0.0, --port, "8000"]
    ports: ["${BIASVAR_PUBLISH:-127.0.0.1:8000}:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      timeout: 5s
      start_period: 20s

  worker:
    <<: *biasvar
    command: [biasvar, worker]
    volumes: ["kernels:/var/cache/biasvar"]

  # It holds only nudges, so it keeps nothing on disk.
  redis:
    image: redis:7-alpine
    user: redis
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD-SHELL, "redis-cli -h 127.0.0.1 -p 6379 ping | grep -q PONG"]
      interval: 5s
    restart: unless-stopped

  postgres:
    image: postgres:17
    user: postgres
    environment:
      POSTGRES_USER: biasvar
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that sets up a new database listens only on a socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, biasvar]
      interval: 5s
    restart: unless-stopped

volumes:
  database:
  kernels:
