# For development and for trying bundlehub. Every port is reachable from this machine only.
#
#   docker compose up -d --wait                  RabbitMQ and PostgreSQL alone, as the tests need them
#   docker compose --profile app up -d --wait    also a worker, the scheduler and the site on port 8000
#
# bundlehub.yml and your own modules go in ./config. Set GITHUB_TOKEN in your shell or in ./.env.
x-bundlehub: &bundlehub
  profiles: [app]
  build: .
  init: true
  restart: unless-stopped
  environment:
    BUNDLEHUB_BROKER_URL: amqp://guest:guest@rabbitmq
    BUNDLEHUB_DATABASE_URL: postgresql://postgres@postgres/bundlehub
    BUNDLEHUB_WEB_OPERATOR_PASSWORD: ${BUNDLEHUB_WEB_OPERATOR_PASSWORD:-}
    GITHUB_TOKEN: ${GITHUB_TOKEN:-}
  # A folder and not the file, since a mounted file does not follow an editor that replaces it.
  volumes: ["./config:/app:ro", "home:/data"]
  depends_on:
    rabbitmq: {condition: service_healthy}
    postgres: {condition: service_healthy}

services:
  worker:
    <<: *bundlehub
    stop_grace_period: 1m
    healthcheck:
      test: ["CMD", "bundlehub", "status", "--live"]
      interval: 15s
      start_period: 1m
  scheduler: # With `bundles: false` there is nothing to schedule, so remove this service.
    <<: *bundlehub
    command: ["bundlehub", "schedule"]
  site:
    <<: *bundlehub
    command: ["bundlehub", "web", "--host", "0.0.0.0"]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: ["CMD", "python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
      interval: 15s
      start_period: 1m
  rabbitmq:
    image: rabbitmq:4.0
    hostname: rabbitmq # RabbitMQ files its data under the host's name.
    ports: ["127.0.0.1:5672:5672"]
    volumes: ["rabbitmq:/var/lib/rabbitmq"]
    healthcheck:
      test: ["CMD", "gosu", "rabbitmq", "rabbitmq-diagnostics", "-q", "check_port_connectivity"]
      interval: 5s
      retries: 20
  postgres:
    image: postgres:17
    environment:
      POSTGRES_DB: bundlehub
      POSTGRES_HOST_AUTH_METHOD: trust
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "postgres"]
      interval: 5s
      retries: 20
volumes:
  home:
  rabbitmq:
  postgres:
